"""An entity's traces as arrays, kept in the process and extended as more arrive."""

import math
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lychd.api import Context
from lychd_memory import traces
from lychd_memory.settings import NAME

Array = NDArray[Any]
_BLOCK = 32_768  # traces whose signs fit the processor's cache
_PAUSE = 3 * 3600  # seconds that end an episode
_NONE: Array = np.zeros(0, np.int32)


class Index:
    """Each array has an item for each trace, in the order of recording: its place."""

    def __init__(self, edition: str) -> None:
        self.edition, self.last = edition, (0, 0)  # the position and stamp of the last trace
        self.threads: dict[str, int] = {}
        self.speakers: dict[str, int] = {}
        self.position: Array = np.zeros(0, np.int64)
        self.time: Array = np.zeros(0)
        self.thread = self.speaker = self.words = self.cues = _NONE
        self.before = self.after = self.episode = _NONE  # -1: no neighbour in its episode
        self.episodes = self.all_words = 0
        self.earliest = self.latest = math.nan
        self._ends: dict[int, tuple[int, float, int]] = {}  # each thread's place, time and episode
        self._having: dict[int, tuple[Array, Array]] = {}
        self._signs: dict[int, Array] = {}  # of the vectors' numbers, 64 to an array

    def __len__(self) -> int:
        return len(self.position)

    def extend(self, rows: Sequence[tuple[Any, ...]]) -> None:
        position, thread, speaker, time, words, cues, terms, vectors, stamp = zip(
            *rows, strict=True
        )
        threads, times = _numbered(self.threads, thread), np.array(time, float)
        self._add_terms(terms)
        self._add_episodes(threads, times.tolist())
        if vectors[0]:
            for n, signs in enumerate(_signs(unpacked(vectors)).T):
                self._signs[n] = _grown(self._signs.get(n, signs[:0].copy()), signs)
        self.position, self.time = _grown(self.position, position), _grown(self.time, times)
        self.thread = _grown(self.thread, threads)
        self.speaker = _grown(self.speaker, _numbered(self.speakers, speaker))
        self.words, self.cues = _grown(self.words, words), _grown(self.cues, cues)
        self.all_words += sum(words)
        self.earliest = np.fmin.reduce(times, initial=self.earliest)
        self.latest = np.fmax.reduce(times, initial=self.latest)
        self.last = position[-1], stamp[-1]

    def _add_terms(self, terms: Sequence[bytes]) -> None:
        places = np.arange(len(self), len(self) + len(terms), dtype=np.uint64)
        pairs = np.frombuffer(b"".join(terms), np.uint32).astype(np.uint64) << 32
        pairs |= places.repeat([len(one) // 4 for one in terms])
        pairs, times = np.unique(pairs, return_counts=True)
        found, starts, counts = np.unique(pairs >> 32, return_index=True, return_counts=True)
        where = pairs & 0xFFFFFFFF
        for term, some in zip(found.tolist(), map(slice, starts, starts + counts), strict=True):
            held = self.having(term)
            self._having[term] = _grown(held[0], where[some]), _grown(held[1], times[some])

    def _add_episodes(self, threads: Sequence[int], times: Sequence[float]) -> None:
        """An episode is a stretch of one thread with no long pause."""
        start, befores, episodes = len(self), [], []
        for place, (thread, time) in enumerate(zip(threads, times, strict=True), start):
            before, since, episode = self._ends.get(thread, (-1, time, 0))
            if before < 0 or abs(time - since) > _PAUSE:
                before, episode = -1, self.episodes
                self.episodes += 1
            self._ends[thread] = place, time, episode
            befores.append(before)
            episodes.append(episode)
        self.before, self.episode = _grown(self.before, befores), _grown(self.episode, episodes)
        self.after = _grown(self.after, np.full(len(befores), -1))
        later = start + np.flatnonzero(self.before[start:] >= 0)
        self.after[self.before[later]] = later

    def having(self, term: int) -> tuple[Array, Array]:
        """The places that have it, and how often each does."""
        return self._having.get(term, (_NONE, _NONE))

    def around(self, places: Array) -> list[Array]:
        """The places two before, one before, one after and two after each."""
        before, after = self.before[places], self.after[places]
        first, last = (
            np.where(near < 0, -1, step[near])
            for near, step in ((before, self.before), (after, self.after))
        )
        return [first, before, after, last]

    def agreement(self, vector: Array) -> Array:
        """In how many numbers each vector has the same sign: a rough likeness, and a quick one."""
        agreeing, opposite = np.zeros(len(self), np.uint16), ~_signs(vector[None])[0]
        for start in range(0, len(self), _BLOCK):
            some = slice(start, start + _BLOCK)
            for n, signs in self._signs.items():
                agreeing[some] += np.bitwise_count(signs[some] ^ opposite[n])
        return agreeing

    def outside(self, threads: Collection[str]) -> Array:
        if not (shut := [self.threads[name] for name in threads if name in self.threads]):
            return np.ones(len(self), bool)
        is_open = np.ones(len(self.threads), bool)
        is_open[shut] = False
        return is_open[self.thread]


def value_at(wanted: Array, places: Array, values: Array) -> Array:
    """The value of each wanted place, or 0 if it is not among `places`, which are in order."""
    if not len(places):
        return np.zeros(wanted.shape, np.float32)
    found = np.searchsorted(places, wanted.astype(places.dtype)).clip(max=len(places) - 1)
    return np.where(places[found] == wanted, values[found], np.float32(0))


def unpacked(vectors: Sequence[bytes]) -> Array:
    return np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)


def _signs(vectors: Array) -> Array:
    packed = np.packbits(vectors > 0, axis=1)
    return np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)]).view(np.uint64)


def _grown(held: Array, new: Sequence[int] | Array) -> Array:
    """Gives the start of a longer array, so that the next few additions copy nothing."""
    room, end = held.base, len(held) + len(new)
    if room is None or len(room) < end:
        room = np.empty(end + end // 2, held.dtype)
        room[: len(held)] = held
    room[len(held) : end] = new
    return room[:end]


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
        new.row_factory = None  # plain tuples are quicker
        while rows := new.fetchmany(10_000):
            index.extend(rows)
        _held[key] = index
        yield index
