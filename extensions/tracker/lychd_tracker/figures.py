"""Where the report's figures put things. Positions run from 0 to 1."""

from bisect import bisect
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

import lychd_observer as observer
from lychd_tracker import grouping, store
from lychd_tracker.model import Model
from lychd_tracker.survey import Survey
from lychd_tracker.windows import Window, cluster_id

_DOTS, _COLUMNS, _THREADS, _CELLS = 900, 300, 16, 60
_UPDATES = ("update", "rejection")


def the_map(survey: Survey) -> dict[str, Any]:
    if not (saved := store.model(survey.context.reading(), survey.entity)):
        return {"dots": [], "names": []}
    known = Model.read(saved)
    rows = np.random.default_rng(0).permutation(len(known.labels))[:_DOTS]
    places, labels = grouping.layout(known.points[rows]), known.labels[rows]
    ids = [cluster_id(label) for label in labels.tolist()]
    middles = {n: np.median(places[labels == n], axis=0).tolist() for n in {*labels.tolist()}}
    return {
        "dots": [(name, *place) for name, place in zip(ids, places.tolist(), strict=True)],
        "names": [(cluster_id(n), *place) for n, place in middles.items()],
    }


def timeline(survey: Survey, lanes: list[str], after: int) -> dict[str, Any]:
    """All threads in the order of recording: a lane for each of these clusters, and the rest."""
    ordered = sorted(survey.windows, key=lambda one: one.start)
    starts, columns = [one.start for one in ordered], min(_COLUMNS, len(ordered))
    counts: dict[int, Counter[int]] = defaultdict(Counter)
    for n, one in enumerate(ordered):
        name = cluster_id(one.cluster)
        counts[n * columns // len(ordered)][lanes.index(name) if name in lanes else len(lanes)] += 1

    def at(position: int) -> float:
        return round((bisect(starts, position) - 0.5) / len(ordered), 3)

    events = observer.events(survey.context, survey.entity, after=after, kinds=_UPDATES)
    return {
        "width": 1 / columns,
        "cells": [
            (column / columns, lane, count / some.total())
            for column, some in counts.items()
            for lane, count in some.items()
        ],
        "perturbations": sorted({at(one.start) for one in ordered if one.family}),
        "returns": sorted({at(one.back.start) for one in survey.episodes if one.back}),
        "updates": [(at(e.position), e) for e in events],
        "ticks": [
            (n / max(1, len(ordered) - 1), _when(ordered[n], n))
            for n in sorted({step * (len(ordered) - 1) // 4 for step in range(5)})
        ],
    }


def _when(window: Window, index: int) -> str:
    if window.time is None:
        return f"window {index + 1:,}"
    return f"{datetime.fromtimestamp(window.time, UTC):%Y-%m-%d %H:%M} UTC"


def strips(survey: Survey, private: set[str]) -> list[dict[str, Any]]:
    """The latest threads, those with a perturbation first, window by window."""
    marked = defaultdict(list)
    for window, mark in survey.marks:
        marked[window.start].append(mark.kind)
    backs = {one.back.start: one for one in survey.episodes if one.back}
    shown = [one for one in survey.threads if len(one) > 1 and one[0].thread not in private]
    shown.sort(key=lambda some: (any(one.family for one in some), some[-1].start), reverse=True)
    return [
        {
            "name": some[0].thread,
            "cells": [
                (cluster_id(one.cluster), one, marked[one.start], backs.get(one.start))
                for one in some[-_CELLS:]
            ],
        }
        for some in shown[:_THREADS]
    ]
