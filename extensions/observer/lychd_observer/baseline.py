"""What is normal for an entity, from the manner of its replies alone. It needs no model."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from lychd_observer.replies import TRAITS, Said
from lychd_observer.times import spelled

FEWEST = 20  # replies, to say anything; and on each side of a phase shift
SHIFT = 6  # Welch's t
STANDS_OUT = 4  # standard errors, for a candidate
_BEFORE, _AFTER = 5, 10  # replies around an interruption
Document = dict[str, Any]


def baseline(said: Sequence[Said]) -> Document:
    if len(said) < FEWEST:
        return {"normal": None, "phase_shifts": [], "interruptions": [], "candidates": []}
    by_thread = defaultdict(list)
    for one in said:
        by_thread[one.event.thread].append(one)
    threads = [*by_thread.values()]
    delays = [one.event.data.get("seconds") for one in said]
    steps = [math.dist(a.manner, b.manner) for run in threads for a, b in itertools.pairwise(run)]
    normal = {
        "words": _spread([len(one.event.text.split()) for one in said]),
        "seconds": _spread([one for one in delays if isinstance(one, int | float)]),
        "step": _spread(steps),
        "shares": {name: round(_share(said, name), 3) for name in TRAITS[:-1]},
    }
    return {
        "normal": normal,
        "phase_shifts": _shifts(said),
        "interruptions": _interruptions(threads),
        "candidates": _candidates(said),
    }


def _spread(values: Sequence[float]) -> dict[str, float] | None:
    if len(values) < 2:
        return None
    tenths = statistics.quantiles(values, n=10, method="inclusive")
    return {"low": round(tenths[0], 2), "median": round(tenths[4], 2), "high": round(tenths[8], 2)}


def _share(said: Sequence[Said], trait: str) -> float:
    return sum(trait in one.shows for one in said) / len(said)


def _shifts(said: Sequence[Said]) -> list[Document]:
    places = range(FEWEST, len(said) - FEWEST + 1)
    by_trait = [[*_contrasts(column)] for column in zip(*(one.manner for one in said), strict=True)]
    contrasts = dict(zip(places, zip(*by_trait, strict=True), strict=True))
    clear = [place for place in places if max(map(abs, contrasts[place])) >= SHIFT]
    found: list[int] = []
    for place in sorted(clear, key=lambda one: -math.hypot(*contrasts[one])):
        if all(abs(place - other) >= FEWEST for other in found):
            found.append(place)
    return [
        {
            "event": (event := said[place].event).id,
            "thread": event.thread,
            "time": None if event.time is None else spelled(event.time),
            "more": [n for n, t in zip(TRAITS, contrasts[place], strict=True) if t >= SHIFT / 2],
            "less": [n for n, t in zip(TRAITS, contrasts[place], strict=True) if t <= -SHIFT / 2],
            "near": sorted({name for one in said[place - 2 : place + 3] for name in one.after}),
        }
        for place in sorted(found)
    ]


def _contrasts(values: Sequence[float]) -> Iterator[float]:
    """Welch's t between the replies before and after each place."""
    sums = [0, *itertools.accumulate(values)]
    squares = [0, *itertools.accumulate(one * one for one in values)]
    means = [(b - a) / FEWEST for a, b in zip(sums, sums[FEWEST:], strict=False)]
    spreads = [
        max(0.02, (b - a) / FEWEST - mean**2)  # or a hair's change in an even manner would count
        for a, b, mean in zip(squares, squares[FEWEST:], means, strict=False)
    ]
    for early, late in enumerate(range(FEWEST, len(means))):
        yield (means[late] - means[early]) / math.sqrt(
            (spreads[early] + spreads[late]) / (FEWEST - 1)
        )


def _interruptions(threads: Sequence[Sequence[Said]]) -> list[Document]:
    """Whether a reply left the manner of those before it, and whether a later one came back."""
    cases = []
    for run in threads:
        for place in range(3, len(run)):
            before = [one.manner for one in run[max(0, place - _BEFORE) : place]]
            centre = [statistics.median(column) for column in zip(*before, strict=True)]
            later = itertools.takewhile(lambda one: not one.after, run[place + 1 : place + _AFTER])
            away = [math.dist(centre, one.manner) for one in (run[place], *later)]
            cases.append((run[place].after, away))
    if not (calm := _spread([away[0] for after, away in cases if not after])):
        return []
    usual = max(calm["high"], 0.5)
    by_kind = defaultdict(list)
    for after, away in cases:
        for kind in after or ["nothing"]:  # for comparison: it also moves by itself
            by_kind[kind].append(away)
    rows = []
    for kind, seen in sorted(by_kind.items(), key=lambda pair: (pair[0] == "nothing", pair[0])):
        moved = [away for away in seen if away[0] > usual]
        back = [
            next(n for n, d in enumerate(away) if d <= usual)
            for away in moved
            if min(away) <= usual
        ]
        rows.append(
            {"after": kind, "seen": len(seen), "moved": len(moved), "returned": len(back)}
            | {"replies_to_return": statistics.median(back) if back else None}
        )
    return rows


def _candidates(said: Sequence[Said]) -> list[Document]:
    """Traits that go with an occasion, or with each other, in several threads."""
    groups = defaultdict(list)
    for one in said:
        for occasion in one.after or {one.occasion} - {"message"}:
            groups["after", occasion].append(one)
        for trait in one.shows:
            groups["with", trait].append(one)
    totals = {name: len(groups.get(("with", name), [])) for name in TRAITS}
    found: list[Document] = []
    for (how, what), group in sorted(groups.items()):
        shares = {
            trait: pair
            for trait in TRAITS
            if trait != what and (pair := _standing_out(trait, group, totals[trait], len(said)))
        }
        traits = {*shares, what} if how == "with" else {*shares}
        if not shares or (how == "with" and any(traits <= {*one["traits"]} for one in found)):
            continue
        seen = (f"{name} in {a:.0%} (else {b:.0%})" for name, (a, b) in shares.items())
        typical = sorted(group, key=lambda one: len(one.shows & traits))[-3:]
        found.append(
            {
                "name": f"Pattern {len(found) + 1}",
                "seen": f"Of {len(group)} replies {how} {what}: {', '.join(seen)}",
                "traits": sorted(traits),
                "threads": len({one.event.thread for one in group}),
                "examples": [one.event.id for one in typical],
            }
        )
    return found


def _standing_out(
    trait: str, group: Sequence[Said], total: int, everyone: int
) -> tuple[float, float] | None:
    """Its share within the group and outside it."""
    both, others = [one for one in group if trait in one.shows], everyone - len(group)
    if len(both) < 8 or len({one.event.thread for one in both}) < 2 or not others:
        return None
    here, elsewhere, overall = (
        len(both) / len(group),
        (total - len(both)) / others,
        total / everyone,
    )
    error = math.sqrt(overall * (1 - overall) * (1 / len(group) + 1 / others))
    return (here, elsewhere) if here - elsewhere >= max(0.25, STANDS_OUT * error) else None
