"""The routes of OpenAI's API."""

import json
from contextlib import aclosing
from typing import Any

import anyio
import httpx2
from anyio.to_thread import run_sync
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from lychd.entity.records import Call
from lychd.gateway.passage import Passage
from lychd.web import errors
from lychd_base.errors import LychdError

PATIENCE = 3600  # seconds of the model's silence; a client with less hangs up
LONGEST_THREAD = 512  # characters
_OPTION = "x-lychd-"
_PASSED = ("content-type", "retry-after", "x-ratelimit-", "x-request-id", "x-should-retry")


async def completions(request: Request) -> Response:
    body = _read(await request.body())
    options = {
        name.removeprefix(_OPTION): value.encode("latin-1").decode(errors="backslashreplace")
        for name, value in request.headers.items()
        if name.startswith(_OPTION)
    }
    thread = str(options.get("thread") or body.get("user") or "main")
    if len(thread) > LONGEST_THREAD:
        raise HTTPException(400, f"A thread's name may have {LONGEST_THREAD} characters.")
    thread = thread.encode(errors="backslashreplace").decode()
    call = Call(request.state.entity, body, thread, options=options)
    try:
        return Relay(Passage(request.state.host, call), request.state.client)
    except LychdError as error:
        return errors.response(error, 503)


def _read(raw: bytes) -> dict[str, Any]:
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError):
        raise HTTPException(400, "The request is not JSON.") from None
    messages = isinstance(body, dict) and body.get("messages")
    if not (isinstance(messages, list) and all(isinstance(one, dict) for one in messages)):
        raise HTTPException(400, "The request needs `messages`, a list of objects.")
    return dict(body)


class Relay(Response):
    """Carries a passage, until it ends or the client hangs up. Hooks run in other threads."""

    def __init__(self, passage: Passage, client: httpx2.AsyncClient) -> None:
        self.passage, self.client, self.has_begun = passage, client, False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._watch, receive, group.cancel_scope)
                if failure := await self._relay(send):
                    await run_sync(self.passage.end, failure.message)
                    await self._fail(failure, scope, receive, send)
                group.cancel_scope.cancel()
        finally:
            if not self.passage.is_over:
                with anyio.CancelScope(shield=True):
                    await run_sync(self.passage.end, "The client hung up.")

    async def _watch(self, receive: Receive, work: anyio.CancelScope) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        work.cancel()

    async def _relay(self, send: Send) -> LychdError | None:
        passage = self.passage
        try:
            request = await run_sync(passage.begin, PATIENCE)
            async with aclosing(await self.client.send(request, stream=True)) as response:
                passage.receive(response)
                if passage.is_stream:
                    await self._begin(response, send, {"x-accel-buffering": "no"})
                async for data in response.aiter_bytes():
                    # Only a stream is judged as it comes.
                    fed = (
                        await run_sync(passage.feed, data) if self.has_begun else passage.feed(data)
                    )
                    if fed:
                        await send({"type": "http.response.body", "body": fed, "more_body": True})
            last = await run_sync(passage.finish)
        except httpx2.HTTPError as error:
            if not passage.is_over:
                return passage.endpoint.failure(error)
            last = b""
        except LychdError as error:
            return error
        if not self.has_begun:
            await self._begin(response, send, {"content-length": str(len(last))})
        await send({"type": "http.response.body", "body": last})
        return None

    async def _begin(self, response: httpx2.Response, send: Send, own: dict[str, str]) -> None:
        headers = [(name.encode(), value.encode()) for name, value in own.items()]
        for name, value in response.headers.raw:
            if name.decode().lower().startswith(_PASSED):
                headers.append((name.lower(), value))
        self.has_begun = True
        await send(
            {"type": "http.response.start", "status": response.status_code, "headers": headers}
        )

    async def _fail(self, error: LychdError, scope: Scope, receive: Receive, send: Send) -> None:
        if self.has_begun:
            event = b"data: %s\n\n" % errors.described(error, 503)[1]
            await send({"type": "http.response.body", "body": event})
        else:
            await errors.response(error, 503)(scope, receive, send)


def _model(request: Request) -> dict[str, Any]:
    name = request.state.host.codex.model_of(request.state.entity).name
    return {"id": name, "object": "model", "created": 0, "owned_by": "lychd"}


async def models(request: Request) -> Response:
    return JSONResponse({"object": "list", "data": [_model(request)]})


async def model(request: Request) -> Response:
    """Whatever name a client asks for, it gets the Codex's model."""
    return JSONResponse(_model(request))


ROUTES = [
    Route("/chat/completions", completions, methods=["POST"]),
    Route("/models", models),
    Route("/models/{name:path}", model),
]
