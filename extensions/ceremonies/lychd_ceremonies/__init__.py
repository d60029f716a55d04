"""Ceremonies: an entity's routines."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from lychd.api import Candidate, Context, Entry, Event, Finding, Panel, Request, hook
from lychd_ceremonies import catalog, engine, events, page, runs, schedules

if TYPE_CHECKING:
    from typer import Typer


@hook
def commands() -> "Typer":
    from lychd_ceremonies.cli import app

    return app


@hook
def actions(context: Context) -> Mapping[str, Callable[..., Any]]:
    return {"run": partial(events.on_request, context)}


@hook
def apply(db: Connection, entry: Entry) -> None:
    runs.apply(db, entry)
    schedules.apply(db, entry)


@hook
def forget(context: Context, db: Connection, entity: str) -> None:
    runs.forget(context, db, entity)


@hook
def answered(context: Context, request: Request) -> None:
    if run := runs.find(context.reading(), request.key.partition("/")[0]):
        engine.resume(context, run, wait=True)
    context.spend(request)


@hook
def on_event(context: Context, event: Event) -> None:
    events.on_event(context, event)


@hook
def tick(context: Context) -> None:
    engine.resume_all(context)
    found = catalog.load(context)
    schedules.tick(context, found, time.time())
    found.name_problems()


@hook
def inventory(context: Context) -> Mapping[str, str]:
    runs.unfinished(context.reading())  # the state must read, too
    return dict.fromkeys(catalog.load(context).inventory(), "")


@hook
def check_candidate(context: Context, candidate: Candidate) -> Iterable[Finding]:
    return catalog.compare(catalog.load(context), catalog.load(context, candidate.declared))


@hook
def panels(context: Context, entity: str) -> Iterable[Panel]:
    return page.panels(context, entity)
