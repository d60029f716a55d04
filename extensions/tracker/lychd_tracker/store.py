"""The tracker's tables."""

import json
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

from lychd.api import Context
from lychd_tracker.windows import FACTS, Window

NAME = "tracker"
_COLUMNS = "start, thread, prompt, reply, is_baseline, is_placed"
_PLACE = "cluster, on_arrival, fit, is_default"
# By the table's own order: an index would lead through all the entity's windows.
_SINCE = """
    NOT INDEXED WHERE entity = ?1 AND start > ?2
    AND start <= (SELECT position FROM tracker_entities WHERE entity = ?1)
"""


@dataclass
class Progress:
    """An entity's row: how far the tracker has come."""

    entity: str
    stamp: int = 0
    made_with: str = ""
    position: int = 0
    basis: str = ""
    reviewed: int = 0
    due: int = 0
    ids: int = 0


class Overtaken(Exception):
    """Another run has written, or something was forgotten, since this work began."""


def progress(db: Connection, entity: str) -> Progress:
    row = db.execute("SELECT * FROM tracker_entities WHERE entity = ?", [entity]).fetchone()
    return Progress(**row) if row else Progress(entity)


@contextmanager
def changing(context: Context, since: Progress) -> Iterator[Connection]:
    """The slow work is done outside any transaction, so it may be out of date by now."""
    with context.writing() as db:
        if progress(db, since.entity).stamp != since.stamp:
            raise Overtaken
        yield db
        since.stamp += 1
        _put(db, since)


def _put(db: Connection, row: Progress) -> None:
    names, marks = ", ".join(vars(row)), ", ".join("?" * len(vars(row)))
    db.execute(f"REPLACE INTO tracker_entities ({names}) VALUES ({marks})", [*vars(row).values()])


def select(db: Connection, entity: str, rest: str, *values: Any) -> list[Window]:
    return _windows(db, f"WHERE entity = ? AND {rest}", entity, *values)


def _windows(db: Connection, rest: str, *values: Any) -> list[Window]:
    rows = db.execute(f"SELECT {_COLUMNS}, {_PLACE}, facts FROM tracker_windows {rest}", values)
    return [Window(*row[:-1], **json.loads(row[-1])) for row in rows]


def tracked(db: Connection, entity: str, after: int = 0) -> list[Window]:
    """Each thread's together, and in order."""
    rest = "NOT is_baseline ORDER BY thread, start"
    if after:
        return _windows(db, f"{_SINCE} AND {rest}", entity, after)
    return select(db, entity, rest)


def baseline(db: Connection, entity: str) -> list[Window]:
    """The answers of the bare model."""
    # They are in no cluster, and those are quick to find.
    found = select(db, entity, "cluster IS NULL AND is_baseline ORDER BY start")
    return [one for one in found if one.words]


def sizes(db: Connection, entity: str, after: int) -> list[tuple[int, int]]:
    """Each cluster and its number of windows, the largest first."""
    where = _SINCE if after else "WHERE entity = ?1 AND start > ?2"
    query = f"SELECT cluster, count(*) FROM tracker_windows {where} AND cluster IS NOT NULL"
    return db.execute(f"{query} GROUP BY 1 ORDER BY 2 DESC", (entity, after)).fetchall()


def last(db: Connection, entity: str, thread: str, count: int, before: int = 2**62) -> list[Window]:
    rest = "thread = ? AND start < ? ORDER BY start DESC LIMIT ?"
    return select(db, entity, rest, thread, before, count)[::-1]


def add(db: Connection, entity: str, found: Iterable[tuple[Window, "array[float] | None"]]) -> None:
    db.executemany(
        f"REPLACE INTO tracker_windows (entity, {_COLUMNS}, facts, manner) VALUES (?{', ?' * 8})",
        (
            (
                *(entity, one.start, one.thread, one.prompt, one.reply),
                *(one.is_baseline, one.is_placed),
                json.dumps({name: getattr(one, name) for name in FACTS}),
                measures and measures.tobytes(),
            )
            for one, measures in found
        ),
    )


def place(db: Connection, windows: Iterable[Window]) -> None:
    db.executemany(
        f"UPDATE tracker_windows SET (is_placed, {_PLACE}) = (1, ?, ?, ?, ?) WHERE start = ?",
        ((one.cluster, one.on_arrival, one.fit, one.is_default, one.start) for one in windows),
    )


def model(db: Connection, entity: str) -> bytes | None:
    row = db.execute("SELECT model FROM tracker_models WHERE entity = ?", [entity]).fetchone()
    return row[0] if row else None


def clear(db: Connection, entity: str, *tables: str) -> None:
    for table in tables:
        db.execute(f"DELETE FROM tracker_{table} WHERE entity = ?", [entity])


def forget(db: Connection, entity: str, thread: str | None) -> None:
    """What was learnt from all threads together goes too. The next run learns it from the rest."""
    row = progress(db, entity)
    row.stamp += 1
    if thread is None:
        clear(db, entity, "windows", "vectors", "models", "clusters", "labels", "proposals")
        row = Progress(entity, row.stamp, ids=row.ids)
    elif db.execute(
        "DELETE FROM tracker_windows WHERE entity = ? AND thread = ?", (entity, thread)
    ).rowcount:
        clear(db, entity, "models")
        db.execute(
            "UPDATE tracker_clusters SET topic = NULL, traits = '' WHERE entity = ?", [entity]
        )
        row.due = 0
    # Not only that thread's: a window that grew has left the vector of its earlier text.
    db.execute(
        "DELETE FROM tracker_vectors WHERE entity = ?1 AND digest NOT IN ("
        "SELECT prompt FROM tracker_windows WHERE entity = ?1 UNION "
        "SELECT reply FROM tracker_windows WHERE entity = ?1)",
        [entity],
    )
    _put(db, row)
