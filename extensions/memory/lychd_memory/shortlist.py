"""Of many traces, the few thousand that are worth reading and ranking in full."""

import json
from collections.abc import Callable, Sequence
from sqlite3 import Connection

import numpy as np

from lychd_memory.index import Array, Index, unpacked
from lychd_memory.ranking import Ranking

ALL = 4000  # traces: up to here, every one is ranked
EACH = 100  # from each way of finding some
WORDS = 5  # or one for so many words of a large budget
_ROUGH = 8  # vectors that are read for each that is kept, since their signs can mislead


def likeness(db: Connection, held: Index, places: Array, vector: Array) -> Array:
    """The cosines. `places` are in order; a trace that was forgotten just now has 0."""
    positions, found = held.position[places], np.zeros(len(places), np.float32)
    rows = db.execute(
        "SELECT position, vector FROM memory_traces "
        "WHERE position IN (SELECT value FROM json_each(?))",
        [json.dumps(positions.tolist())],
    ).fetchall()
    if rows:
        read, packed = zip(*rows, strict=True)
        vectors = unpacked(packed).astype(np.float32)
        found[np.searchsorted(positions, read)] = vectors @ vector / np.linalg.norm(vectors, axis=1)
    return found


def by_signs(db: Connection, held: Index, vector: Array) -> Callable[[Array, int], Array]:
    agreement = held.agreement(vector)

    def nearest(is_in: Array, count: int) -> Array:
        rough = _most(agreement, is_in, _ROUGH * count)
        return rough[likeness(db, held, rough, vector).argsort(kind="stable")[-count:]]

    return nearest


def by_positions(held: Index, positions: Sequence[int]) -> Callable[[Array, int], Array]:
    """Those that PostgreSQL proposed. One that it still has after a restore stands for the next."""
    places = np.searchsorted(held.position, positions).clip(max=len(held) - 1)
    return lambda is_in, count: places[is_in[places]]


def places(
    held: Index, ranking: Ranking, nearest: Callable[[Array, int], Array], budget: int
) -> Array:
    """The nearest in meaning, the best by terms and the newest, with their neighbours."""
    count, found, by_terms = max(EACH, budget // WORDS), [], ranking.terms.rough()
    for is_in in ranking.scopes():
        newest = np.flatnonzero(is_in)[-count:]
        found += [nearest(is_in, count), _most(by_terms, is_in, count), newest]
    some = np.concatenate(found)
    every = np.unique(np.concatenate([some, *held.around(some)]))
    return every[every >= 0]


def _most(values: Array, is_in: Array, count: int) -> Array:
    """The places of the largest that are above 0, in order; among equals, the newest."""
    some = np.flatnonzero(is_in & (values > 0))  # first: many zeros make `partition` slow
    if len(some) <= count:
        return some
    values = values.take(some).astype(np.float32)
    least = np.partition(values, -count)[-count]
    above = some[values > least]
    return np.union1d(above, some[values == least][len(above) - count :])
