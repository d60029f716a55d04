"""How likely each trace is to hold what a query asks for."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from lychd_memory import dates, words
from lychd_memory.index import Array, Index

# Log-odds for one unit of each signal, from `bench/recall.py fit`.
WEIGHTS = {
    "meaning": 6.8,  # the cosine between the query and the trace
    "terms": 1.5,  # BM25, as a share of the best
    "terms nearby": 2.8,  # within two turns: a matter is often spread over several
    "terms in episode": 0.9,
    "meaning of question before": 2.3,  # an answer seldom repeats its question
    "meaning two before": 2.6,  # the same speaker goes on
    "meaning after": 1.2,
    "speaker": 3.5,
    "date": 4.7,
    "tells when, if asked": 1.8,
    "tells when": 0.6,
    "tells of self": 0.7,
    "asks": -0.8,
    "opens episode": 0.9,  # news comes first
    "length": 0.5,
}
_MOST_TERMS, _CANDIDATES = 16, 300
_ASKS_WHEN = re.compile(
    r"\s*(when|how long|since when|(in |on )?(what|which) (year|month|da))", re.I
)


class Found(NamedTuple):
    position: int
    words: int
    episode: int
    score: float
    likeness: float  # in meaning, or that of the question which it answers
    shared: float  # how much of the query's terms it has, the rare ones counting more


class Ranking:
    def __init__(
        self, index: Index, query: str, hidden: Collection[str], now: float | None
    ) -> None:
        self._index, self._query, self._now = index, query[: words.MOST], now
        self._is_open = index.outside(hidden)
        said = words.telling(self._query)
        self._named = _named(index, {*said}, self._is_open)
        names = {word for name in self._named for word in words.split(name)}
        longest = sorted(dict.fromkeys(w for w in said if w not in names), key=len, reverse=True)
        self._match({*map(words.term, longest[:_MOST_TERMS])})

    def _match(self, terms: Collection[int]) -> None:
        index, count = self._index, int(self._is_open.sum())
        self._terms, self._nearby, self._shared = np.zeros((3, len(index)), np.float32)
        self._in_episode = np.zeros(index.episode.max() + 1, np.float32)
        usual, whole = index.words.mean(), 1e-9
        for term in terms:
            places, times = index.having(term)
            places, times = places[is_open := self._is_open[places]], times[is_open]
            rarity = np.log(1 + (count - len(places) + 0.5) / (len(places) + 0.5))
            score = rarity * times * 2.2 / (times + 0.3 + 0.9 * index.words[places] / usual)
            self._terms[places] += score
            self._shared[places] += rarity
            whole += rarity
            best = np.zeros(len(index) + 1, np.float32)
            best[places] = score
            for step in (index.before, index.after):
                one = step[places]
                for near in (one, np.where(one < 0, -1, step[one])):
                    best[near] = np.maximum(best[near], score)
            self._nearby += best[:-1]
            best = np.zeros_like(self._in_episode)
            np.maximum.at(best, index.episode[places], score.astype(np.float32))
            self._in_episode += best
        self._shared /= whole

    def signals(self, likeness: Array) -> dict[str, Array]:
        index, before = self._index, self._index.before
        likeness = np.append(likeness, np.float32(0))  # at -1, for no neighbour
        two_before = np.where(before < 0, -1, before[before])
        tells_when = index.cues & words.TELLS_WHEN > 0
        return {
            "meaning": likeness[:-1],
            "terms": _share(self._terms),
            "terms nearby": _share(self._nearby),
            "terms in episode": _share(self._in_episode)[index.episode],
            "meaning of question before": likeness[before]
            * (index.cues[before] & words.HAS_QUESTION > 0),
            "meaning two before": likeness[two_before],
            "meaning after": likeness[index.after],
            "speaker": np.isin(index.speaker, [index.speakers[name] for name in self._named]),
            "date": self._on_date(),
            "tells when, if asked": tells_when & bool(_ASKS_WHEN.match(self._query)),
            "tells when": tells_when,
            "tells of self": index.cues & words.TELLS_OF_SELF > 0,
            "asks": index.cues & words.ASKS > 0,
            "opens episode": two_before < 0,
            "length": np.log(index.words, dtype=np.float32),
        }

    def _on_date(self) -> Array:
        """What happened on a day is mostly told in the days after it."""
        time, near = self._index.time, np.zeros(len(self._index), np.float32)
        if not np.isnan(last := np.fmax.reduce(time)):
            first, last = (
                datetime.fromtimestamp(t, UTC).year for t in (np.fmin.reduce(time), last)
            )
            for start, end in dates.spans(self._query, range(last, first - 1, -1), self._now):
                days = np.maximum((start - time) / 2, (time - end) / 7) / dates.DAY
                near = np.fmax(near, np.exp(-days.clip(0, 50), dtype=np.float32))
        return near

    def best(self, likeness: Array, at_least: int = 0) -> list[Found]:
        """Those that are worth most for each word come first; among equals, the newest."""
        index, signals = self._index, self.signals(likeness)
        score = np.zeros(len(index), np.float32)
        for name, weight in WEIGHTS.items():
            score += np.float32(weight) * signals[name]
        score = np.where(self._is_open, score - signals["length"], -np.inf)
        count = min(max(_CANDIDATES, at_least), int(self._is_open.sum()))
        places = np.argpartition(-score, count - 1)[:count]
        places = places[np.lexsort((-places, -score[places]))]
        likeness = np.maximum(signals["meaning"], signals["meaning of question before"])
        columns = (index.position, index.words, index.episode, score, likeness, self._shared)
        return [Found(*one) for one in zip(*(c[places].tolist() for c in columns), strict=True)]


def _share(values: Array) -> Array:
    shares: Array = values / (values.max() or 1)
    return shares


def _named(index: Index, said: Collection[str], is_open: Array) -> list[str]:
    """The speakers whose first name the query has."""
    return [
        name
        for name, number in index.speakers.items()
        if next(iter(words.split(name)), None) in said and is_open[index.speaker == number].any()
    ]
