"""Failures, in the form that OpenAI's clients know."""

import json

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from lychd.entity.records import Refusal
from lychd.gateway.endpoint import Unanswered
from lychd_base.errors import LychdError


def described(error: Exception, status: int) -> tuple[int, bytes]:
    """`status` is for a LychdError of no particular kind."""
    if isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    elif isinstance(error, LychdError):
        text = f"{error.message} {error.hint}".strip()
        status = 502 if isinstance(error, Unanswered) else status
        status = 403 if isinstance(error, Refusal) else status
    else:
        status, text = 500, "LychD failed. The output of `lychd serve` has the cause."
    kinds = {401: "invalid_api_key", 403: "refused", 502: "model_failed"}
    kind = kinds.get(status, "invalid_request_error" if status < 500 else "server_error")
    said = {"message": text, "type": kind, "param": None, "code": kind}
    return status, json.dumps({"error": said}).encode()


def response(error: Exception, status: int) -> Response:
    status, body = described(error, status)
    return Response(body, status, getattr(error, "headers", None), "application/json")


async def handle(request: Request, error: Exception) -> Response:
    return response(error, 400)
