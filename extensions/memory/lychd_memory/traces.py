"""The bottom layer: for each event worth remembering, what is needed to find it again.

The words themselves stay in the observer's table alone.
"""

import itertools
import secrets
from array import array
from collections.abc import Callable, Sequence
from sqlite3 import Connection
from typing import TYPE_CHECKING, NamedTuple

import lychd_observer as observer
from lychd.api import Context
from lychd_memory import graph, top, words
from lychd_memory.settings import NAME
from lychd_observer import Observed

if TYPE_CHECKING:
    from lychd_tracker.embedding import Vectors

BATCH = 500
_MACHINERY = ("tool", "retrieval", "error", "role-shift")


class Progress(NamedTuple):
    model: str = ""
    position: int = 0
    clock: int = 0
    edition: str = ""
    traces: int = 0


def progress(db: Connection, entity: str) -> Progress:
    query = "SELECT model, position, clock, edition, traces FROM memory_progress WHERE entity = ?"
    return Progress(*(db.execute(query, [entity]).fetchone() or ()))


def is_held(db: Connection, position_and_stamp: Sequence[int]) -> bool:
    query = "SELECT 1 FROM memory_traces WHERE position = ? AND stamp = ?"
    return bool(db.execute(query, position_and_stamp).fetchone())


def is_episode(event: Observed) -> bool:
    if event.role == "system" and event.kind in _MACHINERY:
        return False
    return bool(event.text.strip()) and event.kind != "baseline"  # the bare model, not the entity


def who(event: Observed) -> str:
    return event.speaker or event.role


def catch_up(
    context: Context, entity: str, tell: Callable[[str], None] = lambda text: None
) -> None:
    done = 0
    while count := advance(context, entity, BATCH):
        if (done := done + count) % (10 * BATCH) == 0:
            tell(f"{done:,} events taken into memory")


def advance(context: Context, entity: str, most: int) -> int:
    """Take in the next events. Returns how many were looked at."""
    from lychd_tracker import embedding

    context, model = context.of(NAME), embedding.model_name(context)
    before = progress(context.reading(), entity)
    start = before if before.model == model else Progress(model, edition=secrets.token_hex(8))
    events = [*itertools.islice(observer.events(context, entity, after=start.position), most)]
    if not events:
        return 0
    kept = [one for one in events if is_episode(one)]
    # Outside the transaction: this is the slow part.
    texts = [*dict.fromkeys(one.text for one in kept)]
    vectors = [*embedding.embedder(context).embed(texts)] if texts else []
    packed = dict(zip(texts, map(_packed, vectors), strict=True))
    rows = [(*_trace(one), packed[one.text]) for one in kept]
    with context.writing() as db:
        still = observer.at(context, entity, [one.position for one in events])
        if progress(db, entity) != before or [e.id for e in still] != [e.id for e in events]:
            return len(events)  # another process did it, or some are forgotten: look again
        if before.model and start is not before:
            delete(db, entity, None)
        stamp = secrets.randbits(62)
        db.executemany(
            "INSERT INTO memory_traces VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(*row, stamp) for row in rows],
        )
        clock = start.clock + len(kept)
        links = (graph.relations(one, at) for at, one in enumerate(kept, start.clock + 1))
        graph.add(db, entity, itertools.chain.from_iterable(links), clock)
        top.renew_handles(db, entity, observer.private_threads(context, entity))
        now = (entity, model, events[-1].position, clock, start.edition, start.traces + len(kept))
        db.execute("REPLACE INTO memory_progress VALUES (?, ?, ?, ?, ?, ?)", now)
    return len(events)


def _trace(one: Observed) -> tuple[object, ...]:
    size = len(who(one).split()) + len(one.text.split())
    terms = array("I", map(words.term, words.telling(one.text))).tobytes()
    return (
        one.position,
        one.entity,
        one.thread,
        one.speaker,
        one.time,
        size,
        words.cues(one.text),
        terms,
    )


def _packed(vector: "Vectors") -> bytes:
    """A byte for each number. Only its direction counts."""
    return bytes((vector * (127 / abs(vector).max())).round().astype("int8"))


def delete(db: Connection, entity: str, thread: str | None) -> None:
    where = "entity = ? AND thread = coalesce(?, thread)"
    gone, *_ = [
        db.execute(f"DELETE FROM {table} WHERE {where}", (entity, thread)).rowcount
        for table in ("memory_traces", "memory_links", "memory_top")
    ]
    # The summary describes a mode, which any thread may have had a part in.
    db.execute("DELETE FROM memory_top WHERE entity = ? AND rank = 0", [entity])
    update = "UPDATE memory_progress SET edition = ?, traces = traces - ? WHERE entity = ?"
    db.execute(update, (secrets.token_hex(8), gone, entity))


def missing(db: Connection) -> int:
    """Traces that were lost, and would not be made again."""
    query = "SELECT total(traces) - (SELECT count(*) FROM memory_traces) FROM memory_progress"
    return int(db.execute(query).fetchone()[0])
