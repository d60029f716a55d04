"""The finished runs of ablations. They have a file of their own, so the state stays untouched."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from lychd.api import Context, LychdError
from lychd_continuity.conversation import Turn
from lychd_continuity.plan import Condition, Run
from lychd_continuity.settings import Settings

_TABLE = """CREATE TABLE IF NOT EXISTS runs (
    entity TEXT, setup TEXT, support TEXT, retrieval TEXT, top INTEGER, family TEXT, seed INTEGER,
    turns TEXT NOT NULL, PRIMARY KEY (entity, setup, support, retrieval, top, family, seed)
)"""
_OURS = "WHERE entity = ? AND setup = ?"


class Results:
    """Those of one entity, with its present model, generation and length of answers."""

    def __init__(self, context: Context, entity: str) -> None:
        self._path = context.home / "entity/ablations.db"
        setup = [context.model(entity), context.generation, context.settings(Settings).max_tokens]
        self._key = (entity, json.dumps(setup))

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as db, db:
                db.execute(_TABLE)
                yield db
        except sqlite3.Error as error:
            raise LychdError(
                f"Could not use {self._path}: {error}.", "It holds only the results of ablations."
            ) from None

    def read(self) -> dict[Run, list[Turn]]:
        if not self._path.exists():
            return {}
        with self._opened() as db:
            rows = db.execute(f"SELECT * FROM runs {_OURS} ORDER BY rowid", self._key).fetchall()
        return {
            Run(Condition(*row[2:5]), *row[5:7]): [Turn(*one) for one in json.loads(row[7])]
            for row in rows
        }

    def add(self, run: Run, turns: list[Turn]) -> None:
        row = (*self._key, *run.condition, run.family, run.seed, json.dumps(turns))
        with self._opened() as db:
            db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def clear(self) -> None:
        with self._opened() as db:
            db.execute(f"DELETE FROM runs {_OURS}", self._key)
