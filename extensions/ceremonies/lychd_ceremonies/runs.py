"""The record of each run. How far it got is in the journal, which no restore undoes.

Its words (what it was given, and what the entity said) are in a file of their own: a restore must
not lose them while later steps need them, and unlike the journal a file can be forgotten.
"""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Literal

from lychd.api import Context, Entry, Request

FORGOTTEN = "Its words were forgotten before it ended."


class Ended(Exception):
    """The run was ended from outside, while a step was under way."""


@dataclass(frozen=True)
class Run:
    entity: str
    ceremony: str
    event: str  # or "schedule", or "request"
    key: str
    time: str
    blocking: bool = False
    cycle: Any = None
    state: Literal["running", "waiting", "done", "failed", "skipped", "missed"] = "running"
    reason: str = ""
    steps: list[list[str]] = field(default_factory=list)  # name, kind, outcome of each finished one
    attempt: int = 1
    first_attempt: int = 1  # the one that began at the first step
    request: str = ""  # that the next step waits for
    deadline: float = 0
    permitted: bool = False  # the wards have allowed the next step
    forgotten: bool = False

    @property
    def id(self) -> str:
        occurrence = ascii((self.entity, self.ceremony, self.event, self.key))
        return hashlib.sha256(occurrence.encode()).hexdigest()[:16]

    @property
    def is_open(self) -> bool:
        return self.state in ("running", "waiting")


@dataclass(frozen=True)
class Words:
    declaration: str  # as it was when the run began
    values: dict[str, Any]


def folder(context: Context) -> Path:
    made = context.home / "entity" / "ceremonies"
    made.mkdir(0o700, parents=True, exist_ok=True)
    return made


def _file(context: Context, run: Run) -> Path:
    return folder(context) / f"{run.id}-{run.first_attempt}.json"


def words_of(context: Context, run: Run) -> Words | None:
    try:
        return Words(**json.loads(_file(context, run).read_bytes()))
    except FileNotFoundError:
        return None


def select(db: Connection, condition: str, *values: object) -> list[Run]:
    known = {one.name for one in fields(Run)}  # a newer LychD may have kept more
    rows = db.execute(f"SELECT record FROM ceremonies_runs WHERE {condition}", values)
    records = (json.loads(record) for (record,) in rows)
    return [Run(**{key: one[key] for key in known & one.keys()}) for one in records]


def find(db: Connection, run: str) -> Run | None:
    return next(iter(select(db, "id = ?", run)), None)


def unfinished(db: Connection) -> list[Run]:
    return select(db, "state IN ('running', 'waiting') ORDER BY number")


def save(context: Context, before: Run | None, run: Run, words: Words | None = None) -> Run:
    with context.writing() as db:
        if find(db, run.id) != before:
            raise Ended
        if words:
            path = _file(context, run)
            with (staged := path.with_suffix(".partial")).open("w") as file:
                json.dump(asdict(words), file, default=str)
                file.flush()
                os.fsync(file.fileno())
            staged.replace(path)
        context.keep("run", asdict(run))
    return run


def apply(db: Connection, entry: Entry) -> None:
    if entry.kind == "run":
        run = Run(*(entry.data[key] for key in ("entity", "ceremony", "event", "key", "time")))
        _put(db, run.id, dict(entry.data))


def _put(db: Connection, run: str, record: dict[str, Any]) -> None:
    db.execute(
        "INSERT INTO ceremonies_runs (id, entity, ceremony, state, record) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET state = excluded.state, record = excluded.record",
        (run, record["entity"], record["ceremony"], record["state"], json.dumps(record)),
    )


def withdraw(context: Context, request: str) -> None:
    for owner, waiting in _requests(context, request):
        owner.spend(waiting)


def is_unanswered(context: Context, request: str) -> bool:
    return bool(_requests(context, request))


def _requests(context: Context, request: str) -> list[tuple[Context, Request]]:
    """A step may wait for a request of its own, of the scaffold or of a ward."""
    owners = map(context.of, {context.name, "scaffold", *context.enabled})
    return [(owner, one) for owner in owners for one in owner.waiting() if one.id == request]


def forget(context: Context, db: Connection, entity: str) -> None:
    """Whichever the thread: through notes and memory, an answer may draw on any of them."""
    for run in select(db, "entity = ? AND NOT json_extract(record, '$.forgotten')", entity):
        for path in folder(context).glob(f"{run.id}-{run.first_attempt}.*"):
            path.unlink()
        if run.is_open:
            withdraw(context, run.request)
            run = replace(run, state="failed", reason=FORGOTTEN, request="")
        _put(db, run.id, asdict(replace(run, forgotten=True)))


def discard_words(context: Context, run: Run) -> None:
    _file(context, run).unlink(missing_ok=True)


def document(context: Context, run: Run) -> dict[str, Any]:
    words = words_of(context, run)
    results = words.values if words else {}
    shown = ("entity", "ceremony", "event", "key", "time", "state", "reason", "blocking", "request")
    return {
        "id": run.id,
        **{name: getattr(run, name) for name in (*shown, "attempt", "forgotten")},
        "steps": [
            {"name": name, "kind": kind, "outcome": outcome, "result": results.get(name)}
            for name, kind, outcome in run.steps
        ],
    }
