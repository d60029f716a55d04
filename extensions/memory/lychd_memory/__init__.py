"""Memory: three layers, and the least of them that a call needs. docs/memory.md is its manual."""

from collections.abc import Callable, Mapping
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

import lychd_observer as observer
from lychd.api import Call, Context, Panel, hook
from lychd_memory import overview, postgres, prompting, traces
from lychd_memory.policy import MODES
from lychd_memory.settings import TOP_LIMIT, Settings
from lychd_tracker.extra import require

if TYPE_CHECKING:
    from typer import Typer

__all__ = ["MODES", "TOP_LIMIT"]


@hook
def commands() -> "Typer":
    from lychd_memory.cli import app

    return app


@hook
def actions(context: Context) -> Mapping[str, Callable[..., Any]]:
    def catch_up(entity: str) -> None:
        require()
        traces.catch_up(context, entity)

    def recall(entity: str, query: str, budget_words: int = 200) -> str:
        catch_up(entity)
        from lychd_memory import search

        found = search.recall(context, entity, query, int(budget_words))
        return "\n".join(f"{traces.who(one)}: {one.text}" for one in found)

    return {"recall": recall, "catch-up": catch_up}


@hook
def before_call(context: Context, call: Call) -> None:
    prompting.remember(context, call)


@hook
def tick(context: Context) -> None:
    require()
    for entity in observer.entities(context):
        traces.advance(context, entity, traces.BATCH)
        postgres.advance(context, entity)


@hook
def forget(context: Context, db: Connection, entity: str, thread: str | None) -> None:
    if url := context.settings(Settings).postgres:
        postgres.delete(url, entity, thread)
    traces.delete(db, entity, thread)


@hook
def inventory(context: Context) -> Mapping[str, str]:
    return {"traces": f"{traces.missing(context.reading())} missing"}


@hook
def panels(context: Context, entity: str) -> list[Panel]:
    return [Panel("Memory", "\n".join(overview.lines(overview.layers(context, entity))))]
