"""From the observer's new events to stored windows and vectors, and from those to arrays."""

import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from sqlite3 import Connection

import numpy as np

import lychd_observer as observer
from lychd.api import Context
from lychd_observer import Observed
from lychd_tracker import embedding, manner, store, windows
from lychd_tracker.settings import Settings
from lychd_tracker.store import Overtaken, Progress
from lychd_tracker.views import Batch
from lychd_tracker.windows import Window

_EVENTS = 10_000  # that are read, and whose windows are saved, at a time
_STEP = 500  # texts that are embedded, and saved, at a time
_VECTOR = "SELECT vector FROM tracker_vectors WHERE entity = ? AND digest = ?"


def read_events(context: Context, row: Progress) -> None:
    size, entity = context.settings(Settings).window, row.entity
    if (made_with := f"{size} {embedding.model_name(context)}") != row.made_with:
        with store.changing(context, row) as db:
            if made_with.partition(" ")[0] != row.made_with.partition(" ")[0]:
                store.clear(db, entity, "windows")
                row.position = 0
            store.clear(db, entity, "vectors", "models")
            db.execute("UPDATE tracker_windows SET is_placed = 0 WHERE entity = ?", [entity])
            row.made_with, row.due = made_with, 0
    while new := [*islice(observer.events(context, entity, after=row.position), _EVENTS)]:
        found = [*_windows(context, row, new, size)]
        with store.changing(context, row) as db:
            store.add(db, entity, found)
            row.position = new[-1].position


def _windows(
    context: Context, row: Progress, new: Sequence[Observed], size: int
) -> "Iterator[tuple[Window, array[float] | None]]":
    db, threads = context.reading(), defaultdict(list)
    for event in new:
        threads[event.thread].append(event)
    for thread, events in threads.items():
        tail = []
        if row.position:  # its last window may have grown
            tail = store.last(db, row.entity, thread, 1)
            after = tail[0].start - 1 if tail else 0
            known = observer.events(context, row.entity, after=after, thread=thread)
            events[:0] = takewhile(lambda one: one.position <= row.position, known)
        for held in windows.cut(events, size):
            window, measures = windows.describe(held)
            if not (tail and tail[0].positions == window.positions):
                yield window, array("f", measures) if measures else None


def embed(
    context: Context,
    row: Progress,
    new: Sequence[Window],
    tell: Callable[[str], None],
    until: float,
) -> bool:
    """Give each text its vector, once. False if the monotonic clock passed `until` first."""
    db = context.reading()
    wanted = {text: one for one in new for text in (one.prompt, one.reply) if text}
    lacking = [text for text in wanted if not db.execute(_VECTOR, (row.entity, text)).fetchone()]
    for start in range(0, len(lacking), _STEP):
        if start and time.monotonic() > until:
            return False
        if len(lacking) > _STEP and start % (4 * _STEP) == 0:
            tell(f"embedding: {start:,} of {len(lacking):,} texts")
        some = lacking[start : start + _STEP]
        said = {
            windows.digest(text): text
            for one in {wanted[text].start: wanted[text] for text in some}.values()
            for text in windows.texts(observer.at(context, row.entity, one.positions))
        }
        if not said.keys() >= {*some}:
            _drop_changed(context, row, [wanted[text] for text in some if text not in said])
        vectors = embedding.embedder(context).embed([said[text] for text in some])
        with store.changing(context, row) as db:
            db.executemany(
                "INSERT INTO tracker_vectors VALUES (?, ?, ?)",
                (
                    (row.entity, text, vector.astype(np.float16).tobytes())
                    for text, vector in zip(some, vectors, strict=True)
                ),
            )
    return True


def _drop_changed(context: Context, row: Progress, changed: Sequence[Window]) -> None:
    """Their events are gone. As a rule that was a `forget`, and the work is overtaken already."""
    with store.changing(context, row) as db:
        db.executemany("DELETE FROM tracker_windows WHERE start = ?", [[w.start] for w in changed])
    raise Overtaken


def load(db: Connection, entity: str, some: Sequence[Window], follows: Sequence[bool]) -> Batch:
    texts = {text: n for n, text in enumerate({t for one in some for t in (one.prompt, one.reply)})}
    query = "SELECT vector FROM tracker_vectors WHERE entity = ? LIMIT 1"
    width = len((db.execute(query, [entity]).fetchone() or [b"00"])[0]) // 2
    vectors = np.zeros((len(texts), width), np.float16)
    for text in filter(None, texts):
        if not (found := db.execute(_VECTOR, (entity, text)).fetchone()):
            raise Overtaken
        vectors[texts[text]] = np.frombuffer(found[0], np.float16)
    return Batch(
        vectors[[texts[one.prompt] for one in some]].astype(np.float32),
        vectors[[texts[one.reply] for one in some]].astype(np.float32),
        manners(db, some),
        np.array(follows),
    )


def manners(db: Connection, some: Sequence[Window]) -> embedding.Vectors:
    rows = np.full((len(some), manner.SIZE), np.nan, np.float32)
    for row, one in zip(rows, some, strict=True):
        query = "SELECT manner FROM tracker_windows WHERE start = ?"
        if not (found := db.execute(query, [one.start]).fetchone()):
            raise Overtaken
        if found[0]:
            row[:] = np.frombuffer(found[0], np.float32)
    return rows


def following(some: Sequence[Window]) -> list[bool]:
    return [n > 0 and some[n - 1].thread == one.thread for n, one in enumerate(some)]
