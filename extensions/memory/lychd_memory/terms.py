"""How well traces match the terms of a query, by BM25."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from lychd_memory.index import Array, Index, value_at

COMMON = 10_000  # of a term's traces, only the newest so many are looked through


class Terms:
    def __init__(self, index: Index, terms: Collection[int], is_open: Array) -> None:
        self._index, count = index, np.count_nonzero(is_open)
        self._hits: list[tuple[Array, Array, float]] = []  # a term's places, times and rarity
        for term in terms:
            places, times = index.having(term)
            if count < len(index):
                places, times = places[is_kept := is_open[places]], times[is_kept]
            rarity = math.log(1 + (count - len(places) + 0.5) / (len(places) + 0.5))
            self._hits.append((places, times, rarity))

    def _score(self, places: Array, times: Array, rarity: float) -> Array:
        size = self._index.words[places] * (len(self._index) / self._index.all_words)
        return np.asarray(rarity * 2.2 * times / (times + 0.3 + 0.9 * size), np.float32)

    def _newest(self, places: Array, times: Array, rarity: float) -> tuple[Array, Array]:
        return places[-COMMON:], self._score(places[-COMMON:], times[-COMMON:], rarity)

    def rough(self) -> Array:
        """Of every trace, to choose some. An old one gets nothing here for a very common term."""
        total = np.zeros(len(self._index), np.float32)
        for hit in self._hits:
            np.add.at(total, *self._newest(*hit))
        return total

    def scores(self, places: Array, around: Sequence[Array]) -> Array:
        """Three rows: with each term in the trace itself, in a neighbour, and in its episode."""
        index, near = self._index, np.stack([places, *around])
        total, episodes = np.zeros((3, len(places)), np.float32), index.episode[places]
        for found, times, rarity in self._hits:
            scores = self._score(near, value_at(near, found, times), rarity)
            best = np.zeros(index.episodes, np.float32)
            for some, values in (self._newest(found, times, rarity), (places, scores[0])):
                np.maximum.at(best, index.episode[some], values)
            total += (scores[0], scores.max(0), best[episodes])
        return total

    def shared(self, places: Array) -> Array:
        """How much of the terms each has, the rare ones counting more."""
        total = np.zeros(len(places))
        for found, times, rarity in self._hits:
            total += rarity * (value_at(places, found, times) > 0)
        return total / (sum(rarity for _, _, rarity in self._hits) + 1e-9)
