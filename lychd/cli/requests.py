"""The requests of extensions, as `approve`, `deny`, `show` and `status` deal with them."""

import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, TypeGuard

import typer

from lychd.cli.common import report

if TYPE_CHECKING:
    from lychd.entity.records import Request


def _checked(which: str | None) -> str | None:
    if which is not None and not re.fullmatch(r"r?0*[1-9][0-9]{0,99}", which):
        raise typer.BadParameter("give a cycle's number, such as 7, or a request's, such as r7")
    return which


CycleOrRequest = Annotated[
    str | None,
    typer.Argument(
        metavar="[CYCLE|REQUEST]", callback=_checked, help="A cycle, as 7; or a request, as r7."
    ),
]


def is_one(which: str | None) -> TypeGuard[str]:
    return bool(which and which.startswith("r"))


def cycle(which: str | None) -> int | None:
    return int(which) if which else None


def summary(request: "Request") -> str:
    return f"Request {request.id} of {request.extension} ({request.state}): {request.question}"


def answer(name: str, *, approved: bool, reason: str = "") -> None:
    from lychd.entity.context import command_host

    request = command_host().answer(name, approved=approved, reason=reason)
    document = {"outcome": request.state, "cycle": None, "request": asdict(request)}
    report(document, [summary(request)])


def show(name: str) -> None:
    from lychd.entity import requests
    from lychd.entity.context import command_host

    request = requests.find(command_host().journal, name)
    ending = f"Answer with `lychd approve {name}` or `lychd deny {name}`."
    lines = [summary(request), request.detail, ending if request.state == "waiting" else ""]
    report({"request": asdict(request)}, filter(None, [*lines, request.reason]))
