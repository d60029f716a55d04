"""An entity's traces as arrays, kept in the process and extended as more arrive."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Row
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lychd.api import Context
from lychd_memory import traces
from lychd_memory.settings import NAME

Array = NDArray[Any]
_BLOCK = 512  # vectors: as floats they still fit the processor's cache
_PAUSE = 3 * 3600  # seconds that end an episode


class Index:
    """Each array has an item for each trace, in the order of recording."""

    def __init__(self, edition: str) -> None:
        self.edition, self.last = edition, (0, 0)  # the position and stamp of the last trace
        self.threads: dict[str, int] = {}
        self.speakers: dict[str, int] = {}
        none: Array = np.zeros(0, np.intp)
        self.position = self.thread = self.speaker = self.words = self.cues = none
        self.before = self.after = self.episode = self.ends = none
        self.time: Array = np.zeros(0)
        self.terms: Array = np.zeros(0, np.uint32)  # of all traces; each one's stop at its `ends`
        self._blocks: list[tuple[Array, Array]] = []

    def __len__(self) -> int:
        return len(self.position)

    def extend(self, rows: Sequence[Row]) -> None:
        position, thread, speaker, time, words, cues, terms, vectors, stamp = zip(
            *rows, strict=True
        )
        self.position = np.append(self.position, position)
        self.thread = np.append(self.thread, _numbered(self.threads, thread))
        self.speaker = np.append(self.speaker, _numbered(self.speakers, speaker))
        self.time = np.append(self.time, np.array(time, float))
        self.words, self.cues = np.append(self.words, words), np.append(self.cues, cues)
        ends = len(self.terms) + np.cumsum([len(one) // 4 for one in terms])
        self.ends = np.append(self.ends, ends)
        self.terms = np.append(self.terms, np.frombuffer(b"".join(terms), np.uint32))
        if vectors[0]:
            self._add_vectors(unpacked(vectors))
        self.last = position[-1], stamp[-1]
        self._find_episodes()

    def _add_vectors(self, new: Array) -> None:
        if self._blocks and len(self._blocks[-1][0]) < _BLOCK:
            new = np.concatenate([self._blocks.pop()[0], new])
        for block in np.split(new, range(_BLOCK, len(new), _BLOCK)):
            self._blocks.append((block, np.linalg.norm(block.astype(np.float32), axis=1)))

    def _find_episodes(self) -> None:
        """An episode is a stretch of one thread with no long pause. -1: no neighbour in it."""
        order = np.argsort(self.thread, kind="stable")
        is_cut = (np.diff(self.thread[order]) != 0) | (abs(np.diff(self.time[order])) > _PAUSE)
        self.before, self.after, self.episode = np.full((3, len(self)), -1)
        self.before[order[1:]] = np.where(is_cut, -1, order[:-1])
        self.after[order[:-1]] = np.where(is_cut, -1, order[1:])
        self.episode[order] = np.append(0, np.cumsum(is_cut))

    def likeness(self, vector: Array) -> Array:
        return np.concatenate([b.astype(np.float32) @ vector / size for b, size in self._blocks])

    def having(self, term: int) -> tuple[Array, Array]:
        """The traces that have it, and how often each does."""
        places = np.flatnonzero(self.terms == np.uint32(term))
        return np.unique(np.searchsorted(self.ends, places, "right"), return_counts=True)

    def outside(self, threads: Collection[str]) -> Array:
        is_open = np.ones(len(self.threads), bool)
        is_open[[self.threads[name] for name in threads if name in self.threads]] = False
        return is_open[self.thread]


def unpacked(vectors: Sequence[bytes]) -> Array:
    return np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)


def _numbered(numbers: dict[str, int], names: Sequence[str]) -> list[int]:
    return [numbers.setdefault(name, len(numbers)) for name in names]


_held: dict[tuple[Path, str, bool], Index] = {}
_lock = threading.Lock()


@contextmanager
def opened(context: Context, entity: str, *, with_vectors: bool = True) -> Iterator[Index]:
    """Level with the state, whatever another process has forgotten or restored."""
    db = context.of(NAME).reading()
    with _lock:
        edition = traces.progress(db, entity).edition
        index = _held.pop(key := (context.home, entity, with_vectors), None)
        if not index or index.edition != edition or not traces.is_held(db, index.last):
            index = Index(edition)
        new = db.execute(
            "SELECT position, thread, speaker, time, words, cues, terms, "
            f"{'vector' if with_vectors else 'NULL'}, stamp "
            "FROM memory_traces WHERE entity = ? AND position > ? ORDER BY position",
            (entity, index.last[0]),
        )
        while rows := new.fetchmany(50_000):
            index.extend(rows)
        _held[key] = index
        yield index
