"""The application. All under /v1 is an entity's, behind its token; the rest is the Altar."""

import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from anyio.to_thread import current_default_thread_limiter, run_sync
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Router
from starlette.types import Receive, Scope, Send

from lychd.altar import routes as altar
from lychd.entity.host import Host
from lychd.gateway import tokens
from lychd.gateway.current import Current
from lychd.gateway.endpoint import CLIENT
from lychd.web import chat, errors
from lychd_base.errors import LychdError

LONGEST_REQUEST = 32 << 20  # bytes
THREADS = 256  # each call that waits for consent takes up one
# Only the last is logged as well.
_HANDLED = (HTTPException, LychdError, ClientDisconnect, Exception)


class Entities:
    """Gives the routes `request.state.entity` and `request.state.host`."""

    def __init__(self, current: Current) -> None:
        self.current, self._lock = current, threading.Lock()
        self._made: tuple[Host, Router] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        given = token.strip() if scheme.lower() == "bearer" else ""
        router = await run_sync(self._admit, given, scope["state"])
        await router(scope, receive, send)

    def _admit(self, token: str, state: dict[str, Any]) -> Router:
        host, router = self.prepare()
        if not (entity := tokens.entity(host, token)):
            hint = "The API key is no entity's token. `lychd token` prints the right one."
            raise HTTPException(401, hint, {"WWW-Authenticate": "Bearer"})
        state.update(entity=entity, host=host)
        return router

    def prepare(self) -> tuple[Host, Router]:
        with self._lock:
            host = self.current.host()
            if not self._made or self._made[0] is not host:
                routes: list[BaseRoute] = [*chat.ROUTES]
                for name in host.enabled:
                    with host.isolated(name):
                        if own := host.call(name, "routes"):
                            routes.append(Mount(f"/{name}", routes=own))
                self._made = host, Router(routes)
            return self._made


async def _not_found(request: Request, error: Exception) -> Response:
    """A browser gets a page. A bot whose URL lacks /v1 gets an error that it can read."""
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/v1/"):
        return await altar.missing(request)
    return await errors.handle(request, error)


def build(current: Current, ready: Callable[[], None]) -> Starlette:
    entities = Entities(current)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[dict[str, Any]]:
        current_default_thread_limiter().total_tokens = THREADS
        await run_sync(entities.prepare)  # so that no call waits for an extension to load
        async with httpx2.AsyncClient(**CLIENT) as client:
            ready()
            yield {"client": client}

    app = Starlette(
        routes=[Mount("/v1", entities), *altar.ROUTES],
        exception_handlers={**dict.fromkeys(_HANDLED, errors.handle), 404: _not_found},
        lifespan=lifespan,
        max_body_size=LONGEST_REQUEST,
    )
    app.state.current = current
    return app
