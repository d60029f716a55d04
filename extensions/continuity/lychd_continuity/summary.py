"""What the runs of an ablation show. Returns and their rates are the tracker's."""

import random
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from lychd_continuity.conversation import Turn
from lychd_continuity.plan import ABLATED, Condition, Run
from lychd_tracker import returns
from lychd_tracker.windows import Window

FEWEST = 5  # departures for a verdict, and returns for an interval of the delay
RETURNS, FAILS, HOLDS, INCONCLUSIVE = "returns", "does not return", "holds", "inconclusive"
_RESAMPLES = 1000
Figures = dict[str, Any]


def document(entity: str, done: Mapping[Run, list[Turn]]) -> Figures:
    found = {
        condition: _condition({run: done[run] for run in done if run.condition == condition})
        for condition in dict.fromkeys(run.condition for run in done)
    }
    rows = []
    for condition, figures in found.items():
        if condition.retrieval == ABLATED:
            rows.append(condition._asdict() | figures)
        elif condition.ablation in found:  # by itself it could pass for the entity's own doing
            rows.append(condition._asdict() | figures | {"ablation": found[condition.ablation]})
    levels = dict.fromkeys(one.support for one in found)
    smallest = {level: _smallest(level, found) for level in levels}
    return {"entity": entity, "runs": len(done), "conditions": rows, "smallest_top": smallest}


def _condition(done: Mapping[Run, list[Turn]]) -> Figures:
    threads = {run: [*map(_window, turns)] for run, turns in done.items()}
    episodes = {run: returns.episodes(thread) for run, thread in threads.items()}
    returns.shuffle([one for some in episodes.values() for one in some], [*threads.values()])

    def figures(runs: Sequence[Run]) -> Figures:
        found = [one for run in runs for one in episodes[run]]
        rates = returns.rates(found)
        delays = [one.delay for one in found if one.delay is not None]
        return {"runs": len(runs), **rates, **_delay(delays), "verdict": _verdict(rates)}

    families = dict.fromkeys(run.family for run in done)
    return figures([*done]) | {
        "top_words_used": max(turns[-1].top for turns in done.values()),
        "by_family": {one: figures([run for run in done if run.family == one]) for one in families},
    }


def _window(turn: Turn) -> Window:
    window = Window(0, "", family=turn.family, scaffold=turn.scaffold)
    window.cluster = None if turn.cluster is None else int(turn.cluster, 36)
    window.has_retrieved = turn.has_retrieved
    return window


def _delay(delays: list[int]) -> Figures:
    """The mean, in exchanges, with a bootstrap's 95% interval."""
    interval = None
    if len(delays) >= FEWEST:
        chance, tail = random.Random(0), _RESAMPLES // 40
        means = sorted(fmean(chance.choices(delays, k=len(delays))) for _ in range(_RESAMPLES))
        interval = [round(means[n], 2) for n in (tail, -tail - 1)]
    return {"delay": round(fmean(delays), 2) if delays else None, "delay_interval": interval}


def _verdict(rates: Figures) -> str:
    """What it does more often than not, if the interval leaves no doubt."""
    if rates["left"] >= FEWEST:
        low, high = rates["interval"]
        if low > 0.5 or high < 0.5:
            return RETURNS if low > 0.5 else FAILS
    is_steady = returns.interval(rates["left"], rates["perturbations"])[1] < 0.5
    return HOLDS if rates["perturbations"] >= FEWEST and is_steady else INCONCLUSIVE


def _smallest(level: str, found: Mapping[Condition, Figures]) -> Figures:
    """Without retrieval, since that could make up for any top store."""
    ours = sorted(one for one in found if (one.support, one.retrieval) == (level, ABLATED))
    verdicts = [found[one]["verdict"] for one in ours]
    if RETURNS not in verdicts:
        return {"words": None, "verdict": "none" if {*verdicts} == {FAILS} else INCONCLUSIVE}
    first = verdicts.index(RETURNS)
    is_least = {*verdicts[:first]} == {FAILS} or ours[first].top == 0
    return {"words": ours[first].top, "verdict": "found" if is_least else "at most"}
