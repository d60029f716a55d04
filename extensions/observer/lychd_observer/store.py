"""An event, and how it is written to the table or deleted."""

import json
import uuid
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import Any, Literal, get_args

from lychd.api import Context, LychdError

NAME = "observer"
Role = Literal["user", "entity", "system"]  # "system": it happened, and nobody said it
Row = tuple[Any, ...]
COLUMNS = "entity, id, thread, role, text, speaker, kind, time, data"


@dataclass(slots=True)
class Observed:
    """One event. Its id is unique within its entity."""

    entity: str
    thread: str
    role: Role
    text: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    speaker: str = ""
    kind: str = "message"
    time: float | None = None  # seconds since 1970
    data: Mapping[str, Any] = field(default_factory=dict)
    private: bool = False  # one private event makes its whole thread private
    position: int = 0  # given when it is recorded; it only grows


class Clash(LychdError):
    """An id is taken by an event that says something else."""


def record(context: Context, observed: Iterable[Observed]) -> int:
    """All of them or none, with any extension's context. Returns how many were new."""
    with context.of(NAME).writing() as db:
        return insert(db, (as_row(_checked(one)) for one in observed))


def _checked(one: Observed) -> Observed:
    if one.role not in get_args(Role) or not (one.id and one.thread.strip()):
        raise LychdError("An event needs an id, a thread, and the role user, entity or system.")
    return one


def as_row(one: Observed) -> Row:
    text = whole(one.text)
    time = None if one.time is None else round(one.time, 6)  # as much as an export keeps
    data = json.dumps(one.data, sort_keys=True) if one.data else ""
    said = (one.entity, whole(one.id), whole(one.thread), one.role, text, whole(one.speaker))
    return (*said, whole(one.kind), time, data, checksum(text), one.private)


def whole(text: str) -> str:
    """JSON can hold half of a character, where a client has cut a text. SQLite cannot."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def insert(db: Connection, rows: Iterable[Row]) -> int:
    added, last = 0, None
    add = f"INSERT OR IGNORE INTO observer_events ({COLUMNS}, checksum) VALUES (?{', ?' * 9})"
    for row in rows:
        if db.execute(add, row[:10]).rowcount:
            added += 1
        else:
            _check_same(db, row)
        if (thread := (row[0], row[2], row[10])) != last:
            db.execute(
                "INSERT INTO observer_threads (entity, thread, private) VALUES (?, ?, ?) "
                "ON CONFLICT DO UPDATE SET private = 1 WHERE excluded.private AND NOT private",
                last := thread,
            )
    if added:
        _count(db, added)
    return added


def _check_same(db: Connection, row: Row) -> None:
    query = "SELECT thread, role, text FROM observer_events WHERE entity = ? AND id = ?"
    held = db.execute(query, row[:2]).fetchone()
    for name, value in zip(("thread", "role", "text"), row[2:5], strict=True):
        if held[name] != value:
            raise Clash(
                f"The id {row[1][:80]!r} already belongs to an event with another {name}, "
                f"in the thread {held['thread']!r}.",
                "Give each event an id of its own or, to replace a thread, "
                "run `lychd observe forget --thread NAME` first.",
            )


def _count(db: Connection, change: int) -> None:
    db.execute(
        "INSERT INTO observer_count VALUES (1, ?) "
        "ON CONFLICT DO UPDATE SET events = events + excluded.events",
        [change],
    )


def delete(db: Connection, entity: str, thread: str | None) -> None:
    where = "entity = ?" if thread is None else "entity = ? AND thread = ?"
    values = [entity] if thread is None else [entity, thread]
    if gone := db.execute(f"DELETE FROM observer_events WHERE {where}", values).rowcount:
        _count(db, -gone)
    db.execute(f"DELETE FROM observer_threads WHERE {where}", values)
