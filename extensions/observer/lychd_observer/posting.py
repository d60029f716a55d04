"""Events that a bot or an extension reports as they happen."""

import time
import uuid
from collections.abc import Iterable
from typing import TYPE_CHECKING

from lychd.api import Context
from lychd_observer import formats, store, times
from lychd_observer.fields import named, observed
from lychd_observer.formats import BadLine
from lychd_observer.store import Observed

if TYPE_CHECKING:
    from starlette.routing import BaseRoute

LIMIT = 8 << 20


def post(context: Context, entity: str, values: Iterable[tuple[int, object]]) -> dict[str, object]:
    """Raises ValueError or Clash, and then nothing is recorded."""
    events = []
    for line, value in values:
        try:
            events.append(_checked(entity, value))
        except ValueError as error:
            raise BadLine(line, error) from None
    return {"added": store.record(context, events), "ids": [one.id for one in events]}


def _checked(entity: str, value: object) -> Observed:
    one = observed(fields := named(value), entity, "main")
    if one.entity != entity:
        raise ValueError(f"it is for {one.entity!r}, and this call is for {entity!r}")
    one.id, one.time = one.id or uuid.uuid4().hex, time.time()
    if (given := fields.get("time")) not in (None, ""):
        one.time, other = times.readings(given)
        if one.time != other:
            raise ValueError(f"spell the time {given!r} with the year first")
    return one


def routes(context: Context) -> "list[BaseRoute]":
    from starlette.concurrency import run_in_threadpool
    from starlette.requests import Request
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    def refuse(status: int, why: object) -> JSONResponse:
        return JSONResponse({"error": {"message": f"Nothing was recorded: {why}"}}, status)

    async def events(request: Request) -> JSONResponse:
        body = bytearray()
        async for chunk in request.stream():
            if len(body := body + chunk) > LIMIT:
                return refuse(413, f"the request is over the limit of {LIMIT >> 20} MiB.")
        try:
            lines = (f"{line}\n" for line in body.decode("utf-8-sig").split("\n"))
            values = formats.json_values(enumerate(lines, 1))
            return JSONResponse(
                await run_in_threadpool(post, context, request.state.entity, values)
            )
        except ValueError as error:
            return refuse(400, f"{error}.")
        except store.Clash as clash:
            return refuse(409, clash.message)

    return [Route("/events", events, methods=["POST"])]
