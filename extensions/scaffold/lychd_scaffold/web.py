"""/v1/scaffold: the entity reads its blocks, and edits those that it may."""

from typing import Any

from pydantic import Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from lychd.api import Context, LychdError, Refusal, Table
from lychd_scaffold import store, writing

MOST_BYTES = 1 << 20


class Edit(Table, frozen=True):
    text: str
    reason: str = ""
    append: bool = False
    revision: int | None = None
    key: str = Field("", max_length=200)


def routes(context: Context) -> list[Route]:
    def blocks(request: Request) -> JSONResponse:
        found = store.blocks(context.reading(), request.state.entity)
        return JSONResponse({"blocks": [block.document() for block in found]})

    def block(request: Request) -> JSONResponse:
        try:
            name = request.path_params["name"]
            found = store.existing(context.reading(), request.state.entity, name)
        except LychdError as error:
            return _error(404, error.message)
        return JSONResponse(found.document())

    async def edit(request: Request) -> JSONResponse:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MOST_BYTES:
                return _error(413, f"An edit has at most {MOST_BYTES} bytes.")
        try:
            asked: dict[str, Any] = Edit.model_validate_json(body).model_dump()
            asked["key"] = asked["key"] and f"http:{asked['key']}"  # never a ceremony's
            thread = request.headers.get("X-LychD-Thread", "").encode("latin-1")  # as it was sent
            asked["thread"] = thread.decode(errors="backslashreplace") or "main"
            entity, name = request.state.entity, request.path_params["name"]
            done = await run_in_threadpool(writing.write, context, entity, name, **asked)
        except ValidationError as error:
            first = error.errors()[0]
            return _error(400, f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}.")
        except writing.Changed as error:
            return _error(409, error.message)
        except LychdError as error:
            return _error(403 if isinstance(error, Refusal) else 400, error.message)
        return JSONResponse(done, 202 if done["outcome"] == "waiting" else 200)

    return [
        Route("/blocks", blocks),
        Route("/blocks/{name}", block),
        Route("/blocks/{name}", edit, methods=["PUT", "POST"]),
    ]


def _error(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": {"message": message, "type": "scaffold"}}, status)
