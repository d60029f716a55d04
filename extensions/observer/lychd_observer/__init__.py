"""The observer: records what happens, and changes nothing. docs/observer.md is its manual."""

from collections.abc import Callable, Mapping
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from lychd.api import Call, Context, Event, LychdError, Panel, Reply, hook
from lychd_observer import live, losses, posting, queries, store
from lychd_observer.fields import text_of
from lychd_observer.formats import texts_under
from lychd_observer.live import UPDATES, thread_of
from lychd_observer.queries import (
    at,
    before_latest,
    entities,
    events,
    latest,
    positions,
    private_threads,
    which_entity,
)
from lychd_observer.store import Observed, record
from lychd_observer.times import spelled

if TYPE_CHECKING:
    from starlette.routing import BaseRoute
    from typer import Typer

__all__ = [
    "UPDATES",
    "Observed",
    "at",
    "before_latest",
    "entities",
    "events",
    "latest",
    "positions",
    "private_threads",
    "record",
    "text_of",
    "texts_under",
    "thread_of",
    "which_entity",
]


@hook
def commands() -> "Typer":
    from lychd_observer.cli import app

    return app


@hook
def actions(context: Context) -> Mapping[str, Callable[..., Any]]:
    def record(entity: str, **fields: Any) -> dict[str, object]:
        try:
            return posting.post(context, entity, [(1, {"role": "system", "text": ""} | fields)])
        except ValueError as error:
            raise LychdError(f"observer.record: {str(error).partition(': ')[2]}.") from None

    return {"record": record}


@hook
def routes(context: Context) -> "list[BaseRoute]":
    return posting.routes(context)


@hook
def after_call(context: Context, call: Call, reply: Reply) -> None:
    live.record_call(context, call, reply)


@hook
def tick(context: Context) -> None:
    live.record_silences(context)


@hook
def on_event(context: Context, event: Event) -> None:
    if event.name == "cycle-ended":
        live.record_ending(context, event)


@hook
def forget(db: Connection, entity: str, thread: str | None) -> None:
    store.delete(db, entity, thread)


@hook
def panels(context: Context, entity: str) -> list[Panel]:
    """What happened, and not what was said."""
    rows = queries.newest(context.reading(), entity, 20)
    shown = [
        {**row, "time": "" if row["time"] is None else spelled(int(row["time"]))} for row in rows
    ]
    return [Panel("Latest events", "" if rows else "Nothing has been recorded.", shown)]


@hook
def inventory(context: Context) -> Mapping[str, str]:
    return losses.inventory(context.reading())
