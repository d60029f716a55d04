"""The ladder: what a label of each level needs, and what a cluster has."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from lychd.api import LychdError
from lychd_tracker import model, returns, review
from lychd_tracker.grouping import NONE
from lychd_tracker.settings import Settings
from lychd_tracker.survey import Survey
from lychd_tracker.windows import cluster_id

TOP = 4
# The least that levels 1 to 4 need of each measure.
NEEDS: dict[str, tuple[str, tuple[float | None, ...]]] = {
    "windows": ("recurrence: windows", (10, 20, 40, 80)),
    "visits": ("recurrence: separate visits", (3, 3, 3, 3)),
    "stays": ("recurrence: separate stays", (None, 5, 10, 20)),
    "contrast": ("contrast: mean silhouette", (0.1, 0.25, 0.3, 0.3)),
    "beyond_topic": ("contrast: share that is not mere topic", (None, 0.5, 0.6, 0.6)),
    "recognised": ("prediction: later windows recognised (F1)", (0.5, 0.7, 0.8, 0.8)),
    "foretells": ("prediction: gain for the next window, on later data", (None, 0.2, 0.3, 0.3)),
    "returns": ("returns after a perturbation", (None, None, 5, 12)),
    "over_shuffled": ("returns: rate above the shuffled one", (None, None, 0.01, 0.01)),
    "families": ("perturbation families with a return on its own", (None, None, None, 3)),
    "runs": ("runs with a return on its own", (None, None, None, 3)),
    "sizes": ("model sizes with a return on its own", (None, None, None, 2)),
}
Evidence = Mapping[str, float | None]


def missing(evidence: Evidence, level: int) -> list[str]:
    lacks = [
        f"{text} is {'not known' if has is None else f'{has:g}'}, and must be at least {least:g}"
        for name, (text, needs) in NEEDS.items()
        if (least := needs[level - 1]) is not None
        and ((has := evidence[name]) is None or has < least)
        and not (name == "contrast" and evidence.get("direction_beyond_words"))
    ]
    if level == TOP and evidence.get("direction") == 0:
        lacks.append("probes: it is not a linearly recoverable direction in any model probed")
    return lacks


def probed(evidence: Evidence) -> list[str]:
    """In words, for the Magus."""
    if (direction := evidence.get("direction")) is None:
        return []
    beyond = ", beyond its words: that counts as contrast" * bool(
        evidence["direction_beyond_words"]
    )
    return [f"probes: {'a' if direction else 'not a'} linearly recoverable direction{beyond}"]


def supported(evidence: Evidence) -> int:
    return next((level - 1 for level in range(1, TOP + 1) if missing(evidence, level)), TOP)


def size_of(name: str, given: Mapping[str, str]) -> str | None:
    """Such as "8b", from "llama3.1:8b-instruct"."""
    pattern = r"(?<![a-z\d.])((?:\d+x)?\d+(?:\.\d+)?[mb])(?![a-z\d])"
    found = re.search(pattern, given.get(name, name).lower())
    return found[1] if found else given.get(name)


class Ladder:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._sizes = survey.context.settings(Settings).model_sizes
        self._visits = Counter(
            one.cluster
            for before, one in zip([None, *survey.windows], survey.windows, strict=False)
            if not before or (before.thread, before.cluster) != (one.thread, one.cluster)
        )

    def evidence(self, cluster: int) -> Evidence:
        found = self.survey.cluster(cluster)
        rates, episodes = found["returns"], self.survey.episodes
        own = [one for one in episodes if one.home == cluster and one.support == "own"]
        sizes = {size_of(one.back.model, self._sizes) for one in own if one.back}
        recognised, foretells = self._later.get(cluster, (None, None))
        measures: dict[str, Any] = {name: found[name] for name in ("windows", "stays", "contrast")}
        measures |= {
            "visits": self._visits[cluster],
            "beyond_topic": None if found["topic"] is None else 1 - found["topic"],
            "recognised": recognised,
            "foretells": foretells,
            "returns": rates["returned"],
            "over_shuffled": rates["interval"][0] - rates["shuffled"] if rates["left"] else None,
            "families": len({one.at.family for one in own} - {"unnamed"}),
            "runs": len({one.at.run for one in own} - {""}),
            "sizes": len(sizes - {None}),
        }
        measures |= self._probes.get(cluster_id(cluster), {})
        return {name: value and round(value, 3) for name, value in measures.items()}

    @cached_property
    def _probes(self) -> Any:
        """Of the clusters that were probed conclusively, and still have those windows."""
        survey = self.survey
        clusters = {one.events[0]: cluster_id(one.cluster) for one in survey.windows}
        with suppress(LychdError):  # the ladder works without that extension
            return survey.context.act("probes.evidence", survey.entity, clusters=clusters)
        return {}

    @cached_property
    def _later(self) -> dict[int, tuple[float, float]]:
        """Find clusters in the first two thirds alone, and try them on the last third."""
        survey = self.survey
        if len(survey.windows) < 2 * model.FEWEST:
            return {}
        some, batch = review.sample(survey.context.reading(), survey.entity, survey.windows)
        starts, real = np.array([one.start for one in some]), review.labels_of(some)
        is_early = starts <= np.quantile(starts, 2 / 3)
        early, late = batch.only(is_early), batch.only(~is_early)
        view, points, groups = model.find(early, 0, survey.basis)
        if groups.max() == NONE:
            return {}
        votes: dict[int, Counter[int]] = defaultdict(Counter)
        for group, cluster in zip(groups.tolist(), real[is_early].tolist(), strict=True):
            votes[group][cluster] += 1
        names = {group: count.most_common(1)[0][0] for group, count in votes.items()}
        placed = model.Model.of(early, view, points, groups).place(late)[0]
        guesses = np.array([NONE if group == NONE else names[group] for group in placed.tolist()])
        real, steps, found = real[~is_early], np.flatnonzero(late.follows), {}
        for cluster in {*real.tolist()} - {NONE}:
            guessed, is_in = guesses == cluster, real == cluster
            score = 2 * (guessed & is_in).sum() / (guessed.sum() + is_in.sum())
            # The least that the intervals allow, so that few windows cannot pass by luck.
            then, other = is_in[steps[guessed[steps - 1]]], is_in[steps[~guessed[steps - 1]]]
            low = returns.interval(int(then.sum()), len(then))[0]
            high = returns.interval(int(other.sum()), len(other))[1]
            found[cluster] = (float(score), max(0.0, low - high))
        return found
