"""The top layer: a line about the entity's present mode, and the names that are in play."""

from collections.abc import Collection
from sqlite3 import Connection

from lychd_memory import graph
from lychd_memory.settings import TOP_LIMIT

SUMMARY_LIMIT = 30  # words, of TOP_LIMIT


def set_summary(db: Connection, entity: str, thread: str, summary: str) -> None:
    text = " ".join(word[:40] for word in summary.split()[:SUMMARY_LIMIT])
    db.execute("REPLACE INTO memory_top VALUES (?, 0, ?, ?)", (entity, text, thread))


def renew_handles(db: Connection, entity: str, private: Collection[str]) -> None:
    handles: dict[str, str] = {}
    left = TOP_LIMIT - SUMMARY_LIMIT
    for name, thread in graph.strongest_names(db, entity, private):
        if name not in handles and (left := left - len(name.split())) >= 0:
            handles[name] = thread
    db.execute("DELETE FROM memory_top WHERE entity = ? AND rank > 0", [entity])
    db.executemany(
        "INSERT INTO memory_top VALUES (?, ?, ?, ?)",
        [(entity, rank, *handle) for rank, handle in enumerate(handles.items(), 1)],
    )


def read(db: Connection, entity: str, size: int, hidden: Collection[str]) -> tuple[str, list[str]]:
    """The summary and the handles, within `size` words. A thread may have become private since."""
    summary, handles = "", []
    query = "SELECT rank, text, thread FROM memory_top WHERE entity = ? ORDER BY rank"
    for rank, text, thread in db.execute(query, [entity]).fetchall():
        if thread in hidden:
            continue
        if rank == 0:
            summary = " ".join(text.split()[:size])
        elif len(text.split()) <= size:
            handles.append(text)
        size -= len(text.split())
    return summary, handles
