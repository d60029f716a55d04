"""The observer: records what happens, and changes nothing. docs/observer.md is its manual."""

from sqlite3 import Connection
from typing import TYPE_CHECKING

from lychd.api import hook
from lychd_observer import store
from lychd_observer.store import (
    Observed,
    at,
    entities,
    events,
    private_threads,
    record,
    which_entity,
)

if TYPE_CHECKING:
    from typer import Typer

__all__ = ["Observed", "at", "entities", "events", "private_threads", "record", "which_entity"]


@hook
def commands() -> "Typer":
    from lychd_observer.cli import app

    return app


@hook
def forget(db: Connection, entity: str, thread: str | None) -> None:
    store.delete(db, entity, thread)
