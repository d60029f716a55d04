"""The middle layer: who speaks of what, what goes with what, and which mode followed which.

A link belongs to one thread, so that it can be hidden or forgotten with it, and points to the
last event that showed it.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple

from lychd_memory import words
from lychd_observer import Observed

DEGREE = 16  # links from one node
HALF_LIFE = 2000  # in traces, not days: an entity that is switched off forgets nothing
FAINTEST = -6  # a link is dropped at 1/64 of a fresh one


class Link(NamedTuple):
    source: str
    target: str
    thread: str
    # log2 of its weight, plus the half-lives since the entity began. So no row has to be touched
    # for it to decay.
    strength: float
    position: int


def person(speaker: str) -> str:
    return f"person:{speaker.casefold()}"


def relations(event: Observed, clock: int) -> Iterator[Link]:
    named = [f"name:{one}" for one in words.names(event.text)] if event.role != "system" else []
    speaker = person(event.speaker or event.role)
    for source, target in [*((speaker, one) for one in named), *itertools.permutations(named, 2)]:
        yield Link(source, target, event.thread, clock / HALF_LIFE, event.position)


def add(db: Connection, entity: str, links: Iterable[Link], clock: int) -> None:
    where, sources = "entity = ? AND source = ?", set()
    for link in links:
        key, strength = (entity, *link[:3]), link.strength
        query = f"SELECT strength FROM memory_links WHERE {where} AND target = ? AND thread = ?"
        if held := db.execute(query, key).fetchone():
            strength = max(held[0], strength) + math.log2(1 + 2 ** -abs(held[0] - strength))
        db.execute(
            "REPLACE INTO memory_links VALUES (?, ?, ?, ?, ?, ?)", (*key, strength, link.position)
        )
        sources.add(link.source)
    db.executemany(
        f"DELETE FROM memory_links WHERE rowid IN (SELECT rowid FROM memory_links WHERE {where} "
        f"ORDER BY strength DESC, position DESC LIMIT -1 OFFSET {DEGREE})",
        [(entity, source) for source in sources],
    )
    faint = clock / HALF_LIFE + FAINTEST
    db.execute("DELETE FROM memory_links WHERE entity = ? AND strength < ?", (entity, faint))


def links(db: Connection, entity: str, source: str, hidden: Collection[str]) -> list[Link]:
    """The strongest first."""
    rows = db.execute(
        "SELECT source, target, thread, strength, position FROM memory_links "
        "WHERE entity = ? AND source = ? ORDER BY +strength DESC, position DESC",
        (entity, source),
    )
    return [Link(*row) for row in rows if row["thread"] not in hidden]


def strongest_names(
    db: Connection, entity: str, hidden: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Each with the thread that it comes from."""
    rows = db.execute(
        "SELECT target, thread FROM memory_links WHERE entity = ? AND +source LIKE 'person:%' "
        "ORDER BY strength DESC LIMIT 500",
        [entity],
    ).fetchall()
    return ((name.removeprefix("name:"), thread) for name, thread in rows if thread not in hidden)
