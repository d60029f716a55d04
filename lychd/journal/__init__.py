"""The journal: every cycle, event and intent of a home. It is never rolled back."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from lychd.records import Cycle, now
from lychd_base.errors import LychdError

# Revisions only add, so that an older LychD can use a newer journal. FORMAT rises if it cannot.
REVISION = "0002"
FORMAT = 1
_REFUSED = ("denied", "rolled-back")


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None)
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
        )
        if self._one("PRAGMA user_version") > FORMAT:
            raise LychdError(f"{path} was written by a newer LychD.", "Upgrade LychD.")
        versioned = self._one("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'")
        revision = versioned and self._one("SELECT version_num FROM alembic_version")
        if (revision or "") < REVISION:
            from lychd.journal.migrations import upgrade  # slow to import, and seldom needed

            upgrade(path)

    def close(self) -> None:
        self._db.close()

    def sql(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._db.execute(query, values)

    def _one(self, query: str, *values: object) -> Any:
        rows = self.sql(query, *values).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def together(self) -> Iterator[None]:
        """One transaction. Within another, it is part of that one."""
        if self._db.in_transaction:
            yield
            return
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def save(self, cycle: Cycle) -> None:
        """Write a cycle; a new one gets its id."""
        cycle.id = cycle.id or self.next_id()
        self._db.execute(
            "INSERT OR REPLACE INTO cycles (id, state, settled, record) VALUES (?, ?, ?, ?)",
            (cycle.id, cycle.state, cycle.settled, json.dumps(cycle.model_dump())),
        )

    def next_id(self) -> int:
        """Only the holder of the home's lock begins a cycle, so nobody else can take it."""
        return int(self._one("SELECT coalesce(max(id), 0) + 1 FROM cycles"))

    def cycle(self, number: int) -> Cycle:
        if found := next(self._cycles("id = ?", min(number, 1 << 62)), None):
            return found
        raise LychdError(f"There is no cycle {number}.", "`lychd log` lists them.")

    def cycles(self, *states: str) -> Iterator[Cycle]:
        """Newest first; with states, only the cycles in one of them."""
        return self._cycles(f"state IN ({','.join('?' * len(states))})" if states else "1", *states)

    def having(self, field: str) -> Iterator[Cycle]:
        """Those in which it is not empty. Like `mentioning`, this spares reading all the others."""
        return self._cycles("json_extract(record, ?) NOT IN ('', '[]', 0)", f"$.{field}")

    def mentioning(self, *names: str) -> Iterator[Cycle]:
        """Those that have one of these commit ids or digests, in any field."""
        return self._cycles(" OR ".join(["instr(record, ?)"] * len(names)), *names)

    def before(self, number: int) -> Iterator[Cycle]:
        return self._cycles("id < ?", number)

    def unwanted(self) -> Iterator[Cycle]:
        """Updates that were denied or rolled back, by hand or not."""
        cycles = chain(self.cycles(*_REFUSED), map(self.cycle, self._undone()))
        return (cycle for cycle in cycles if cycle.kind == "update")

    def is_unwanted(self, update: Cycle) -> bool:
        return update.state in _REFUSED or update.id in self._undone()

    def _undone(self) -> list[int]:
        return [number for rollback in self.cycles("restored") for number in rollback.undoes]

    def latest(self, before: int = 0) -> Cycle | None:
        """The newest cycle that was more than a first start."""
        cycles = self.before(before) if before else self.cycles()
        return next((cycle for cycle in cycles if cycle.kind != "start"), None)

    def unsettled(self) -> Cycle | None:
        """The cycle that is under way or waiting. Only a first start can pass a waiting one."""
        return next(self._cycles("NOT settled"), None)

    def is_under_way(self) -> bool:
        """Whether a command is at work on a cycle, or died at it."""
        query = "SELECT 1 FROM cycles WHERE NOT settled AND state != 'awaiting-consent'"
        return bool(self._one(query))

    def _cycles(self, condition: str, *values: object) -> Iterator[Cycle]:
        query = f"SELECT id FROM cycles WHERE {condition} ORDER BY id DESC"
        for (number,) in self._db.execute(query, values).fetchall():
            record = self._one("SELECT record FROM cycles WHERE id = ?", number)
            yield Cycle.model_validate(json.loads(record))

    def log(self, cycle: int | None, name: str, text: str) -> None:
        values = (cycle, now(), name, text.encode(errors="replace").decode())
        self._db.execute("INSERT INTO events (cycle, time, name, text) VALUES (?, ?, ?, ?)", values)

    def last_event(self) -> int:
        return int(self._one("SELECT coalesce(max(id), 0) FROM events"))

    def events(self, *, after: int = 0, cycle: int | None = None) -> list[dict[str, Any]]:
        fields = ("id", "cycle", "time", "name", "text")
        query = f"SELECT {', '.join(fields)} FROM events WHERE id > ? AND (? IS NULL OR cycle = ?)"
        rows = self._db.execute(f"{query} ORDER BY id", (after, cycle, cycle))
        return [dict(zip(fields, row, strict=True)) for row in rows]

    def fact(self, name: str) -> Any:
        return json.loads(self._one("SELECT value FROM facts WHERE name = ?", name) or "null")

    def set_fact(self, name: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def post(self, intent: str) -> int:
        return self._db.execute("INSERT INTO intents (intent) VALUES (?)", (intent,)).lastrowid or 0

    def unanswered(self) -> list[tuple[int, str]]:
        query = "SELECT id, intent FROM intents WHERE receipt IS NULL ORDER BY id"
        return self._db.execute(query).fetchall()

    def answer(self, intent: int, receipt: str) -> None:
        self._db.execute("UPDATE intents SET receipt = ? WHERE id = ?", (receipt, intent))

    def receipt(self, intent: int) -> str | None:
        receipt: str | None = self._one("SELECT receipt FROM intents WHERE id = ?", intent)
        return receipt
