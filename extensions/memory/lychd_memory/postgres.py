"""A copy of the vectors in PostgreSQL, so that pgvector finds the nearest and no process holds all.

SQLite stays the original. The copy only proposes positions, so one that lags shows nothing wrong.
"""

import hashlib
import json
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from lychd.api import Context, LychdError
from lychd_memory import traces
from lychd_memory.settings import Settings

if TYPE_CHECKING:
    from psycopg import Connection

NEAREST = 200


@contextmanager
def _opened(url: str, entity: str) -> "Iterator[tuple[Connection[Any], str, bool]]":
    """One transaction, the name of the entity's table, and whether that exists."""
    try:
        import psycopg
    except ImportError:
        raise LychdError("Memory in PostgreSQL needs LychD's extra `postgres`.") from None
    table = f"lychd_memory_{_digest(entity)}"
    try:
        with psycopg.connect(url, connect_timeout=5, options="-c statement_timeout=60s") as server:
            found = server.execute("SELECT to_regclass(%s)", [table]).fetchone()
            yield server, table, found != (None,)
    except psycopg.Error as error:
        raise LychdError(
            f"Memory could not use PostgreSQL: {' '.join(str(error).split())}",
            "It needs a running server, and `CREATE EXTENSION vector` in that database.",
        ) from None


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:24]


def nearest(url: str, entity: str, vector: Iterable[float]) -> list[int]:
    with _opened(url, entity) as (server, table, exists):
        if not exists:
            return []
        server.execute(f"SET hnsw.ef_search = {NEAREST}")
        query = f"SELECT position FROM {table} ORDER BY vector <=> %s::vector LIMIT {NEAREST}"
        return [position for (position,) in server.execute(query, [json.dumps([*vector])])]


def advance(context: Context, entity: str) -> int:
    """Copy the next traces. Returns how many."""
    if not (url := context.settings(Settings).postgres):
        return 0
    db = context.reading()
    edition = traces.progress(db, entity).edition
    with _opened(url, entity) as (server, table, exists):
        if server.execute("SELECT pg_try_advisory_xact_lock(hashtext(%s))", [table]).fetchone() != (
            True,
        ):
            return 0  # another process is at it
        end = _trimmed(context, server, table) if exists else 0
        rows = db.execute(
            "SELECT position, stamp, thread, vector FROM memory_traces "
            f"WHERE entity = ? AND position > ? ORDER BY position LIMIT {traces.BATCH}",
            (entity, end),
        ).fetchall()
        if rows and not end:  # anew, since another model's vectors have another size
            server.execute(f"""
                DROP TABLE IF EXISTS {table};
                CREATE TABLE {table} (
                    position bigint PRIMARY KEY, stamp bigint, thread text,
                    vector vector({len(rows[0]["vector"])})
                );
                CREATE INDEX ON {table} USING hnsw (vector vector_cosine_ops)
            """)
            server.commit()  # or `forget` would wait for the table, while this waits for `forget`
        server.cursor().executemany(
            f"INSERT INTO {table} VALUES (%s, %s, %s, %s::vector) ON CONFLICT DO NOTHING",
            [(at, stamp, _digest(t), json.dumps([*array("b", v)])) for at, stamp, t, v in rows],
        )
        with context.writing() as db:  # nothing is forgotten between this look and the commit
            (server.commit if traces.progress(db, entity).edition == edition else server.rollback)()
    return len(rows)


def _trimmed(context: Context, server: "Connection[Any]", table: str) -> int:
    """Drop what a restore has undone. Returns the last position that is left."""
    db = context.reading()
    last = server.execute(f"SELECT position, stamp FROM {table} ORDER BY 1 DESC LIMIT 1").fetchone()
    if not last or traces.is_held(db, last):
        return last[0] if last else 0
    ends = server.execute(f"SELECT max(position), stamp FROM {table} GROUP BY 2 ORDER BY 1 DESC")
    end: int = next((one[0] for one in ends if traces.is_held(db, one)), 0)
    server.execute(f"DELETE FROM {table} WHERE position > %s", [end])
    server.commit()
    return end


def delete(url: str, entity: str, thread: str | None) -> None:
    with _opened(url, entity) as (server, table, exists):
        if exists:
            where = "thread = coalesce(%s, thread)"
            server.execute(f"DELETE FROM {table} WHERE {where}", [thread and _digest(thread)])
