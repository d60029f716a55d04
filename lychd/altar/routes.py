"""Every address of the Altar. Those under a session's own path need that session."""

import re
from contextlib import closing
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from lychd.altar import cycles, entities, metrics, sessions
from lychd.altar.gate import Visit, current, private, public
from lychd.altar.rendering import render
from lychd.journal import Journal

STATIC = Path(__file__).parent / "static"


def _sign_in(request: Request) -> Response:
    return render("sign-in.html", 401, has_ended=False)


def _sign_out(visit: Visit) -> Response:
    sessions.close(visit.host.home, visit.session)
    return RedirectResponse(f"{visit.session.base}/", 303)


@public
def missing(request: Request) -> Response:
    """The same with a session and without: it leads back to the start of the path."""
    session = re.match(r"/altar/[\w-]+/", request.url.path)
    return render("missing.html", 404, start=session[0] if session else "/")


def _static(request: Request) -> Response:
    return FileResponse(STATIC / request.url.path.removeprefix("/"))


def _health(request: Request) -> Response:
    return JSONResponse({"serving": True})


def _metrics(request: Request) -> Response:
    home = current(request).home
    if not sessions.reads_metrics(home, request.headers.get("authorization", "").split(" ")[-1]):
        hint = "`lychd altar --metrics-token` makes the token for this."
        return Response(hint, 401, {"WWW-Authenticate": "Bearer"}, "text/plain")
    with closing(Journal(home.journal_file)) as journal:
        text = "".join(metrics.lines(home, journal))
    return Response(text, media_type="text/plain; version=0.0.4")


_PAGES = {
    "/": cycles.now,
    "/history": cycles.history,
    "/cycles/{cycle:int}": cycles.one,
    "/cycles/{cycle:int}/diff": cycles.patch,
    "/cycles/{cycle:int}/watch": cycles.watch,
    "/rollback/{generation:int}": cycles.preview,
    "/entities/{entity}": entities.page,
    "/entities/{entity}/{extension}": entities.page,
    "/entities/{entity}/{extension}/{panel:int}": entities.page,
}
_FORMS = {
    "/cycles/{cycle:int}/approve": cycles.approve,
    "/cycles/{cycle:int}/deny": cycles.deny,
    "/rollback/{generation:int}": cycles.go_back,
    "/requests/{request}": entities.answer,
    "/sign-out": _sign_out,
}
ROUTES: list[BaseRoute] = [
    Route("/", public(_sign_in)),
    Route("/health", public(_health)),
    Route("/metrics", public(_metrics)),
    *(Route(f"/{path.name}", public(_static)) for path in STATIC.iterdir()),
    *(Route("/altar/{place}" + path, private(page)) for path, page in _PAGES.items()),
    *(Route("/altar/{place}" + p, private(form), methods=["POST"]) for p, form in _FORMS.items()),
]
