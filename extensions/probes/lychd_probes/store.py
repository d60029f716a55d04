"""The results table. It holds no text and no activations."""

import json
from collections.abc import Mapping
from sqlite3 import Connection
from typing import Any

from lychd.api import Context

NAME = "probes"
Result = dict[str, Any]  # what `lychd probes run --json` prints


def put(
    db: Connection,
    result: Result,
    threads: set[str],
    windows: Mapping[str, str | None],
    directions: bytes,
) -> None:
    texts = map(json.dumps, (result, sorted(threads), windows))
    values = (result["entity"], result["model"], *texts, directions)
    db.execute("REPLACE INTO probes_results VALUES (?, ?, ?, ?, ?, ?)", values)


def results(context: Context, entity: str) -> list[Result]:
    """The newest first."""
    rows = context.reading().execute("SELECT result FROM probes_results WHERE entity = ?", [entity])
    return sorted((json.loads(row[0]) for row in rows), key=lambda one: one["time"], reverse=True)


def directions(context: Context, result: Result) -> bytes:
    query = "SELECT directions FROM probes_results WHERE entity = ? AND model = ?"
    return bytes(
        context.reading().execute(query, (result["entity"], result["model"])).fetchone()[0]
    )


def forget(db: Connection, entity: str, thread: str | None) -> None:
    """A thread cannot be taken out of a direction, so the whole result goes."""
    db.execute(
        "DELETE FROM probes_results WHERE entity = ?1 "
        "AND (?2 IS NULL OR ?2 IN (SELECT value FROM json_each(threads)))",
        (entity, thread),
    )
