"""The extensions' database. What they kept in the journal is written into it again whenever it
lags behind, so no restore can undo that."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from lychd.entity.records import Entry
from lychd.journal import Journal
from lychd.records import now
from lychd_base import files
from lychd_base.errors import LychdError

EVERYONE = ""  # stands for the extension, in an entry that is for all of them
# SQLite leaves old copies of rows in its log and in the gaps of its pages.
SCRUB = ("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)")
_BOOKS = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS lychd_branches (
        extension TEXT PRIMARY KEY, scripts TEXT NOT NULL, position INTEGER NOT NULL DEFAULT 0
    )
"""

Apply = Callable[[sqlite3.Connection, Entry, bool], None]  # True: the entry is for everyone


class Damaged(LychdError):
    pass


class State:
    def __init__(self, path: Path, journal: Callable[[], Journal]) -> None:
        self.path, self._journal, self._thread = path, journal, threading.local()
        self.has_forgotten = False  # since it was last scrubbed

    @property
    def db(self) -> sqlite3.Connection:
        """This thread's connection."""
        if not hasattr(self._thread, "db"):
            self._journal()  # which makes the home, if there is none
            self.path.parent.mkdir(0o700, exist_ok=True)
            self._thread.db = self._open()
        db: sqlite3.Connection = self._thread.db
        return db

    def _open(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, timeout=60, isolation_level=None)
        db.row_factory = sqlite3.Row
        try:
            db.executescript(_BOOKS)
        except sqlite3.DatabaseError as error:
            db.close()
            if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise
            raise Damaged(
                f"{self.path} is damaged: {error}.",
                "Stop `lychd serve` and move it away, with its -wal file. In its place put the "
                "newest snapshots/save-point-N-state/stores/0-state.db, if there is one. The "
                "journal brings back the rest of what was kept.",
            ) from None
        return db

    def close(self) -> None:
        if db := vars(self._thread).pop("db", None):
            db.close()

    def branches(self) -> dict[str, list[str]]:
        """For each extension that has state, the migration scripts that have run."""
        return _branches(self.db)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction. Within another, it is part of that one."""
        db = self.db
        db.execute("SAVEPOINT inner" if (is_inner := db.in_transaction) else "BEGIN IMMEDIATE")
        try:
            yield db
        except BaseException:
            if db.in_transaction:  # a full disk ends it by itself
                db.execute("ROLLBACK TO inner" if is_inner else "ROLLBACK")
            raise
        finally:
            if db.in_transaction:
                db.execute("RELEASE inner" if is_inner else "COMMIT")

    def keep(self, extension: str, kind: str, data: Mapping[str, Any]) -> Entry:
        """Once this returns, `catch_up` will apply it, whatever happens to the state."""
        values = (extension, time := now(), kind, text := json.dumps(data))
        # A journal that was put back by hand ends before what the state has seen.
        (seen,) = self.db.execute("SELECT max(position) FROM lychd_branches").fetchone()
        insert = (
            "INSERT INTO entries (id, extension, time, kind, data) "
            "SELECT max(coalesce(max(id), 0), ?) + 1, ?, ?, ?, ? FROM entries"
        )
        number = self._journal().sql(insert, seen or 0, *values).lastrowid
        return Entry(number or 0, time, kind, json.loads(text))

    def catch_up(self, extension: str, apply: Apply) -> None:
        if not self._unapplied(extension):
            return
        with self.writing() as db:
            for number, whose, time, kind, data in self._unapplied(extension):
                # First, so that `apply` can use the state without coming back here.
                update = "UPDATE lychd_branches SET position = ? WHERE extension = ?"
                db.execute(update, (number, extension))
                apply(db, Entry(number, time, kind, json.loads(data)), whose == EVERYONE)

    def _unapplied(self, extension: str) -> list[Any]:
        query = "SELECT position FROM lychd_branches WHERE extension = ?"
        (position,) = self.db.execute(query, [extension]).fetchone()
        query = (
            "SELECT id, extension, time, kind, data FROM entries "
            "WHERE extension IN (?, ?) AND id > ? ORDER BY id"
        )
        return self._journal().sql(query, extension, EVERYONE, position).fetchall()

    def scrub(self) -> None:
        if self.has_forgotten and not self.db.in_transaction:
            self.has_forgotten = False
            self.db.executescript(";".join(SCRUB))

    def restore(self, saved: Path) -> None:
        """In place and in one transaction, so that others may have the state open meanwhile."""
        try:
            live = self.db
        except Damaged:
            for suffix in ("-wal", "-shm", ""):
                files.remove(Path(f"{self.path}{suffix}"))
            live = self.db
        with closing(sqlite3.connect(f"{saved.as_uri()}?immutable=1", uri=True)) as source:
            source.backup(live)


def _branches(db: sqlite3.Connection) -> dict[str, list[str]]:
    rows = db.execute("SELECT extension, scripts FROM lychd_branches")
    return {name: json.loads(scripts) for name, scripts in rows}


def branches_in(path: Path, *, is_copy: bool = False) -> dict[str, list[str]]:
    """Without changing the file. One that cannot be read has none."""
    mode = "immutable=1" if is_copy else "mode=rw"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, timeout=60)) as db:
            return _branches(db)
    except sqlite3.DatabaseError:
        return {}
