"""Keep each extension's tables in the state migrated, and level with what the journal has kept."""

import sqlite3
from functools import partial

from lychd.entity import requests
from lychd.entity.host import Host
from lychd.entity.records import Entry
from lychd.entity.state import EVERYONE, SCRUB
from lychd_base.errors import LychdError


def ready(host: Host, name: str, *, scrubs: bool = True) -> sqlite3.Connection:
    """The state, once this extension can use it."""
    loaded = host.load(name)
    if not loaded.scripts:
        raise LychdError(f"The extension {name} has no migrations, and so no state.")
    if not {*loaded.scripts} <= {*host.state.branches().get(name, [])}:
        if host.is_live and _is_leaving(host):
            raise LychdError(f"The state of {name} is passing to another generation.")
        migrate(host, name, loaded.scripts)
    host.state.catch_up(name, partial(_apply, host, name))
    if scrubs:
        host.state.scrub()
    return host.state.db


def migrate(host: Host, name: str, scripts: list[str], *, down: bool = False) -> None:
    from lychd.entity import branches  # slow to import, and seldom needed

    if host.state.db.in_transaction:  # the migration would wait for it in vain
        raise LychdError(f"The state of {name} was first used within another's `writing`.")
    branches.migrate(host.state.path, name, host.load(name).migrations, scripts, down=down)


def _is_leaving(host: Host) -> bool:
    """Then it must not migrate again what is being downgraded for an earlier one."""
    cycle = host.journal.unsettled()
    if cycle and cycle.state == "switching" and (cycle.undoing or cycle.kind == "rollback"):
        return host.generation == (cycle.generation if cycle.undoing else cycle.previous)
    return host.home.has_body and host.generation != host.home.active().number


def _apply(host: Host, name: str, db: sqlite3.Connection, entry: Entry, everyones: bool) -> None:
    if not everyones:
        host.call(name, "apply", db=db, entry=entry)
    elif entry.kind == "forget":
        before = db.total_changes
        host.call(name, "forget", db=db, **entry.data)
        host.state.has_forgotten |= db.total_changes != before


def forget(host: Host, entity: str, thread: str | None) -> None:
    with host.state.writing():
        host.state.keep(EVERYONE, "forget", {"entity": entity, "thread": thread})
    requests.forget(host.journal, entity, thread)
    lagging = []
    for name in host.state.branches():
        try:
            ready(host, name, scrubs=False)
        except Exception as error:
            lagging.append(host.blame(name, error))
    host.state.scrub()
    for statement in SCRUB:
        host.journal.sql(statement)
    if lagging:
        raise LychdError(
            f"Not every extension has forgotten it yet. {' '.join(lagging)}",
            "That one forgets it before it next reads its state.",
        )
