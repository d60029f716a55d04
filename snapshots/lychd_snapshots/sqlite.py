"""What LychD needs from a SQLite file: a consistent copy, and facts to compare."""

import hashlib
import marshal
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from lychd_base.errors import LychdError
from lychd_snapshots import sqlite_clauses
from lychd_snapshots.description import Database, Table, Unreadable

SIDE_FILES = ("-wal", "-shm", "-journal")
LOCK_PATIENCE = 30
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC", "SQLITE_IOERR_SHM")


def is_for_lack_of_room(error: sqlite3.Error) -> bool:
    return str(getattr(error, "sqlite_errorname", "")).startswith(_NO_ROOM)


def _failure(what: str, error: sqlite3.Error) -> LychdError:
    """Even reading needs room on the disk, and a lack of it is no sign of damage."""
    if is_for_lack_of_room(error):
        return LychdError(f"Could not {what}: {error}.", "See that the disk has room.")
    return Unreadable(f"Could not {what}: {error}.")


def _connect(path: Path) -> "closing[sqlite3.Connection]":
    # Not read-only: SQLite must be able to undo what a killed writer left half done.
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=5))


def backup(source: Path, target: Path) -> None:
    """Copy a database that may be in use, with every commit so far, into one file."""
    deadline = time.monotonic() + LOCK_PATIENCE

    def give_up(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED) and time.monotonic() > deadline:
            raise sqlite3.OperationalError(f"it stayed locked for {LOCK_PATIENCE} s")

    try:
        with _connect(source) as live, closing(sqlite3.connect(target)) as copy:
            copy.execute("PRAGMA synchronous = OFF")  # whoever needs the copy to last syncs it
            live.backup(copy, progress=give_up)
    except sqlite3.Error as error:
        raise _failure(f"copy the database {source}", error) from None


def describe(path: Path, *, rows: bool) -> Database:
    """The schema, in a form that a rebuilt table shares with its original, and maybe the rows."""
    try:
        with _connect(path) as database:
            database.executescript("PRAGMA query_only = 1; PRAGMA trusted_schema = 0; BEGIN")
            tables, programs = {}, {}
            for kind, name, sql in database.execute(
                "SELECT type, name, sql FROM sqlite_master"
                " WHERE type != 'index' AND name NOT LIKE 'sqlite^_%' ESCAPE '^' ORDER BY name"
            ).fetchall():
                if kind == "table" and not sql.upper().startswith("CREATE VIRTUAL"):
                    tables[name] = _table(database, name, rows)
                else:
                    programs[name] = " ".join(sql.replace('"', "").split())
            if tables.pop("alembic_version", None):
                found = database.execute("SELECT version_num FROM alembic_version").fetchall()
            else:
                found = [row for row in database.execute("PRAGMA user_version") if row[0]]
            return Database(sorted(str(row[0]) for row in found), tables, programs)
    except sqlite3.Error as error:
        raise _failure(f"read the database {path}", error) from None


def _table(database: sqlite3.Connection, name: str, rows: bool) -> Table:
    def pragma(fields: str, function: str, of: str = name) -> list[Any]:
        return database.execute(f"SELECT {fields} FROM pragma_{function}(?)", (of,)).fetchall()

    info = pragma('name, type, "notnull", dflt_value, pk', "table_info")
    columns = {
        column: kind.upper().partition("(")[0].strip()  # SQLite ignores a declared length
        + (" PRIMARY KEY" if key else " NOT NULL" if required else "")
        + (f" DEFAULT {default.strip('()')}" if default is not None else "")
        for column, kind, required, default, key in info
    }
    constraints = [
        f"{'unique' if unique else 'index'} ({', '.join(str(column) for (column,) in indexed)})"
        for index, unique, origin in pragma('name, "unique", origin', "index_list")
        if origin != "pk" and (indexed := pragma("name", "index_info", index))
    ] + [
        f"{column} references {parent} on delete {action.lower()}"
        for column, parent, action in pragma('"from", "table", on_delete', "foreign_key_list")
    ]
    clauses = [
        f"{column} references {parent} on update {action.lower()}"
        for column, parent, action in pragma('"from", "table", on_update', "foreign_key_list")
        if action != "NO ACTION"
    ]
    made = "SELECT type, sql FROM sqlite_master WHERE tbl_name = ? AND type != 'trigger'"
    for kind, sql in database.execute(f"{made} AND sql IS NOT NULL", (name,)).fetchall():
        clauses += (sqlite_clauses.of_table if kind == "table" else sqlite_clauses.of_index)(sql)
    if not rows:
        return Table(columns, sorted(constraints), clauses=sorted(clauses))

    order = ", ".join(f"{_quote(row[0])} COLLATE BINARY" for row in info if row[4]) or "_rowid_"
    selection = ", ".join(map(_quote, columns))
    database.text_factory = bytes  # stored text need not be valid UTF-8
    cursor = database.execute(f"SELECT {selection} FROM {_quote(name)} ORDER BY {order}")
    count, digests = 0, {column: hashlib.sha256() for column in columns}
    while batch := cursor.fetchmany(500):
        count += len(batch)
        for digest, values in zip(digests.values(), zip(*batch, strict=True), strict=True):
            digest.update(marshal.dumps(values, 2))  # version 2 depends on the values alone
    database.text_factory = str
    contents = {column: digest.hexdigest() for column, digest in digests.items()}
    return Table(columns, sorted(constraints), count, contents, sorted(clauses))


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
