"""What a request must pass before any page sees it."""

import hmac
import ipaddress
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from anyio.to_thread import run_sync
from starlette.requests import Request
from starlette.responses import Response

from lychd.altar import sessions
from lychd.altar.rendering import render
from lychd.altar.sessions import Session
from lychd.codex.vessel import Vessel as Settings
from lychd.codex.vessel import address
from lychd.entity.host import Host
from lychd.gateway.current import Current
from lychd.journal import Journal
from lychd_base.errors import LychdError

COOKIE = "lychd"
LONGEST_FORM = 64 << 10
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Visit:
    """A request of the Magus's."""

    host: Host
    journal: Journal
    session: Session
    path: dict[str, str]
    form: dict[str, str]  # of a GET, its query

    def page(self, template: str, status: int = 200, **values: object) -> Response:
        return render(template, status, session=self.session, host=self.host, **values)


Endpoint = Callable[[Request], Awaitable[Response]]


def public(page: Callable[[Request], Response]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return await _at_our_address(request, lambda: run_sync(page, request))

    return endpoint


def private(page: Callable[[Visit], Response]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        async def answer() -> Response:
            form = b""
            async for piece in request.stream():
                if len(form := form + piece) > LONGEST_FORM:
                    return _refused(413, f"A form may have {LONGEST_FORM >> 10} KiB.")
            return await run_sync(_signed_in, page, request, form.decode(errors="replace"))

        return await _at_our_address(request, answer)

    return endpoint


async def _at_our_address(request: Request, answer: Callable[[], Awaitable[Response]]) -> Response:
    if is_ours(request.headers.get("host", ""), current(request).codex().vessel):
        response = await answer()
    else:
        response = _refused(421, "The Altar has another address: see `public_url` under [vessel].")
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def current(request: Request) -> Current:
    found: Current = request.app.state.current
    return found


def is_ours(header: str, settings: Settings) -> bool:
    """Any site can have its own name lead here, but it cannot be called by a bare address."""
    try:
        name = urlsplit(f"//{header}").hostname or ""
        names = (
            "localhost",
            address(settings.listen)[0].lower(),
            urlsplit(settings.public_url or "").hostname,
        )
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _signed_in(page: Callable[[Visit], Response], request: Request, body: str) -> Response:
    host, place = current(request).host(), request.path_params["place"]
    session, is_new = Session(place, request.cookies.get(COOKIE, "")), False
    is_post = request.method == "POST"
    form = dict(parse_qsl(body if is_post else request.url.query))
    if not sessions.is_open(host.home, session):
        link = Session(place, form.get("code", ""))
        if request.method != "GET" or not (accepted := sessions.accept(host.home, link)):
            return render("sign-in.html", 401, has_ended=True)
        session, is_new = accepted, True
    if is_post and not _is_from_our_page(request, session, form):
        return _refused(403, "That form did not come from the Altar. Nothing was changed.")
    with closing(Journal(host.home.journal_file)) as journal:
        visit = Visit(host, journal, session, request.path_params, form)
        try:
            response = page(visit)
        except LychdError as error:
            response = visit.page("failure.html", 409 if is_post else 404, error=error)
    if is_new:
        secure = (host.codex.vessel.public_url or "").startswith("https:")
        response.set_cookie(
            COOKIE, session.secret, sessions.SESSION_LIFE, path=f"{session.base}/",
            secure=secure, httponly=True, samesite="lax",
        )  # fmt: skip
    return response


def _is_from_our_page(request: Request, session: Session, form: dict[str, str]) -> bool:
    has_token = hmac.compare_digest(form.get("token", "").encode(), session.form_token.encode())
    return has_token and request.headers.get("sec-fetch-site", "same-origin") == "same-origin"


def _refused(status: int, text: str) -> Response:
    return Response(text, status, media_type="text/plain")
