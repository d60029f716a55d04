"""The scaffold: an entity's identity, as ordered blocks of Markdown."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from lychd.api import Call, Context, Entry, Panel, Request, hook
from lychd_scaffold import forgetting, page, prompt, proposals, store, writing

if TYPE_CHECKING:
    from starlette.routing import BaseRoute
    from typer import Typer


@hook
def commands() -> "Typer":
    from lychd_scaffold.cli import app

    return app


@hook
def actions(context: Context) -> Mapping[str, Callable[..., Any]]:
    return {
        "read": partial(writing.read, context),
        "write": partial(writing.write, context),
        "compile": partial(prompt.document, context),
    }


@hook
def routes(context: Context) -> "Sequence[BaseRoute]":
    from lychd_scaffold.web import routes

    return routes(context)


@hook
def apply(db: Connection, entry: Entry) -> None:
    store.apply(db, entry)
    proposals.apply(db, entry)


@hook
def forget(context: Context, db: Connection, entity: str, thread: str | None) -> None:
    forgetting.forget(context, db, entity, thread)


@hook
def answered(context: Context, request: Request) -> None:
    proposals.answered(context, request)


@hook
def before_call(context: Context, call: Call) -> None:
    prompt.add_to(context, call)


@hook
def inventory(context: Context) -> Mapping[str, str]:
    return prompt.inventory(context, partial(before_call, context))


@hook
def panels(context: Context, entity: str) -> Iterable[Panel]:
    return page.panels(context, entity)
