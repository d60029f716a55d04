"""Read the events. Each function takes any extension's context."""

import json
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection
from typing import Any

from lychd.api import Context, LychdError
from lychd_observer.store import COLUMNS, NAME, Observed, Role, Row

_SELECT = f"SELECT {COLUMNS}, private, position FROM observer_events JOIN observer_threads"
_SELECT += " USING (entity, thread) WHERE entity = ?"
_PAGE = 500


def events(
    context: Context,
    entity: str,
    *,
    after: int = 0,
    thread: str | None = None,
    kinds: Sequence[str] = (),
) -> Iterator[Observed]:
    """In the order of recording. It reads a page at a time, so the caller may write meanwhile."""
    where, values = ("", []) if thread is None else ("AND thread = ?", [thread])
    where += f" AND kind IN ({', '.join('?' * len(kinds))})" * bool(kinds)
    query = f"{_SELECT} {where} AND position > ? ORDER BY position LIMIT {_PAGE}"
    db = context.of(NAME).reading()
    while rows := db.execute(query, [entity, *values, *kinds, after]).fetchall():
        yield from map(_observed, rows)
        after = rows[-1]["position"]


def before_latest(context: Context, entity: str, count: int, role: Role | None = None) -> int:
    """The position after which so many events follow, or 0 if there are no more than that."""
    query = (
        "SELECT position FROM observer_events WHERE entity = ?1 AND (?2 IS NULL OR role = ?2) "
        "ORDER BY position DESC LIMIT 1 OFFSET ?3"
    )
    row = context.of(NAME).reading().execute(query, (entity, role, count)).fetchone()
    return row[0] if row else 0


def kinds(context: Context, entity: str) -> dict[str, int]:
    """How many events there are of each, the commonest first."""
    query = "SELECT kind, count(*) FROM observer_events WHERE entity = ? GROUP BY 1 ORDER BY 2 DESC"
    return dict(context.of(NAME).reading().execute(query, [entity]).fetchall())


def at(context: Context, entity: str, positions: Iterable[int]) -> list[Observed]:
    """The events at these positions, in that order, but for those that are gone."""
    db = context.of(NAME).reading()
    rows = (db.execute(f"{_SELECT} AND position = ?", (entity, p)).fetchone() for p in positions)
    return [_observed(row) for row in rows if row]


def latest(context: Context, entity: str, thread: str, count: int) -> list[Observed]:
    """The end of a thread, oldest first."""
    query = f"{_SELECT} AND thread = ? ORDER BY position DESC LIMIT ?"
    rows = context.of(NAME).reading().execute(query, (entity, thread, count)).fetchall()
    return [_observed(row) for row in reversed(rows)]


def newest(db: Connection, entity: str, count: int) -> list[dict[str, Any]]:
    query = "SELECT time, thread, role, kind FROM observer_events WHERE entity = ?"
    return [*map(dict, db.execute(f"{query} ORDER BY position DESC LIMIT ?", (entity, count)))]


def positions(context: Context, entity: str, ids: Iterable[str]) -> list[int]:
    query = "SELECT position FROM observer_events WHERE entity = ? AND id = ?"
    db = context.of(NAME).reading()
    return [row[0] for name in ids for row in db.execute(query, (entity, name))]


def _observed(row: Row) -> Observed:
    entity, name, thread, role, text, speaker, kind, time, data, private, position = row
    data = json.loads(data) if data else {}
    return Observed(
        entity, thread, role, text, name, speaker, kind, time, data, bool(private), position
    )


def entities(context: Context) -> list[str]:
    """Those that have events."""
    # From each name straight to the next: DISTINCT would walk through all the threads.
    query = """
        WITH RECURSIVE names (name) AS (
            SELECT min(entity) FROM observer_threads UNION ALL
            SELECT (SELECT min(entity) FROM observer_threads WHERE entity > name)
            FROM names WHERE name IS NOT NULL
        ) SELECT name FROM names WHERE name IS NOT NULL
    """
    return [name for (name,) in context.of(NAME).reading().execute(query)]


def threads(context: Context, entity: str, only: str | None = None) -> list[dict[str, Any]]:
    query = """
        SELECT entity, thread, private,
            (SELECT count(*) FROM observer_events WHERE (entity, thread) = (t.entity, t.thread))
        FROM observer_threads t WHERE entity = ? AND thread = coalesce(?, thread) ORDER BY thread
    """
    return [
        {"entity": entity, "thread": thread, "private": bool(private), "events": count}
        for _, thread, private, count in context.of(NAME).reading().execute(query, (entity, only))
    ]


def private_threads(context: Context, entity: str) -> set[str]:
    query = "SELECT thread FROM observer_threads WHERE entity = ? AND private"
    return {name for (name,) in context.of(NAME).reading().execute(query, [entity])}


def which_entity(context: Context, name: str | None) -> str:
    """The entity that a command means. A home made only of imported logs declares none."""
    meant = context.entity(name)
    if name is None and meant == "default" and (seen := entities(context)) and meant not in seen:
        if len(seen) > 1:
            raise LychdError(f"There are {', '.join(seen)}.", "Choose with --entity.")
        return seen[0]
    return meant
