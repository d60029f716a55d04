"""How likely each trace is to hold what a query asks for."""

import math
import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import reduce
from typing import NamedTuple

import numpy as np

from lychd_memory import dates, words
from lychd_memory.index import Array, Index, value_at
from lychd_memory.terms import Terms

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
    """`places` are in order, and `likeness` has the cosine of each. Others count as unlike."""

    def __init__(
        self, index: Index, query: str, hidden: Collection[str], now: float | None
    ) -> None:
        self._index, self._query = index, query[: words.MOST]
        self._is_open, self._spans = index.outside(hidden), _spans(index, self._query, now)
        said = words.telling(self._query)
        self._named = _named(index, {*said}, self._is_open)
        names = {word for name in self._named for word in words.split(name)}
        longest = sorted(dict.fromkeys(w for w in said if w not in names), key=len, reverse=True)
        self.terms = Terms(index, {*map(words.term, longest[:_MOST_TERMS])}, self._is_open)

    def scopes(self) -> Iterator[Array]:
        """Where to look: everywhere that is open, and at the speaker and date that are named."""
        yield self._is_open
        index, is_in = self._index, self._is_open
        if self._named:
            is_in = is_in & self._by_named(index.speaker)
        if self._spans:
            is_near = (
                (index.time >= start - dates.DAY) & (index.time <= end + 4 * dates.DAY)
                for start, end in self._spans
            )
            is_in = is_in & reduce(np.logical_or, is_near)
        if is_in is not self._is_open:
            yield is_in

    def signals(self, places: Array, likeness: Array) -> dict[str, Array]:
        index = self._index
        two_before, before, after, _ = around = index.around(places)
        (own, nearby, in_episode), cues = self.terms.scores(places, around), index.cues[places]
        tells_when = cues & words.TELLS_WHEN > 0
        return {
            "meaning": likeness,
            "terms": _share(own),
            "terms nearby": _share(nearby),
            "terms in episode": _share(in_episode),
            "meaning of question before": value_at(before, places, likeness)
            * (index.cues[before] & words.HAS_QUESTION > 0),
            "meaning two before": value_at(two_before, places, likeness),
            "meaning after": value_at(after, places, likeness),
            "speaker": self._by_named(index.speaker[places]),
            "date": self._on_date(index.time[places]),
            "tells when, if asked": tells_when & bool(_ASKS_WHEN.match(self._query)),
            "tells when": tells_when,
            "tells of self": cues & words.TELLS_OF_SELF > 0,
            "asks": cues & words.ASKS > 0,
            "opens episode": two_before < 0,
            "length": np.log(index.words[places], dtype=np.float32),
        }

    def _by_named(self, speakers: Array) -> Array:
        return np.isin(speakers, [self._index.speakers[n] for n in self._named], kind="sort")

    def _on_date(self, time: Array) -> Array:
        """What happened on a day is mostly told in the days after it."""
        near = np.zeros(len(time), np.float32)
        for start, end in self._spans:
            days = np.maximum((start - time) / 2, (time - end) / 7) / dates.DAY
            near = np.fmax(near, np.exp(-days.clip(0, 50), dtype=np.float32))
        return near

    def best(self, places: Array, likeness: Array, at_least: int = 0) -> list[Found]:
        """Those that are worth most for each word come first; among equals, the newest."""
        if not (is_open := self._is_open[places]).any():
            return []
        index, places = self._index, places[is_open]
        signals, score = self.signals(places, likeness[is_open]), np.zeros(len(places), np.float32)
        for name, weight in WEIGHTS.items():
            score += np.float32(weight) * signals[name]
        score -= signals["length"]
        order = np.lexsort((-places, -score))[: max(_CANDIDATES, at_least)]
        likeness = np.maximum(signals["meaning"], signals["meaning of question before"])[order]
        places = places[order]
        shared = self.terms.shared(places)
        known = (column[places] for column in (index.position, index.words, index.episode))
        columns = (column.tolist() for column in (*known, score[order], likeness, shared))
        return [Found(*one) for one in zip(*columns, strict=True)]


def _spans(index: Index, query: str, now: float | None) -> list[tuple[float, float]]:
    if math.isnan(index.latest):
        return []
    first, last = (datetime.fromtimestamp(t, UTC).year for t in (index.earliest, index.latest))
    return dates.spans(query, range(last, first - 1, -1), now)


def _share(values: Array) -> Array:
    shares: Array = values / (values.max() or 1)
    return shares


def _named(index: Index, said: Collection[str], is_open: Array) -> list[str]:
    """The speakers whose first name the query has."""
    return [
        name
        for name, number in index.speakers.items()
        if next(iter(words.split(name)), None) in said
        and (is_open & (index.speaker == number)).any()
    ]
