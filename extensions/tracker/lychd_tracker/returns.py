"""Returns: active, perturbed, away, and back. Likeness alone is not one."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from lychd_tracker import marks
from lychd_tracker.windows import Window

ACTIVE = 3  # windows of a stay, before a perturbation
SOON = 3  # windows after a perturbation, within which leaving is put down to it
HORIZON = 15  # windows after leaving, within which a re-entry counts
SHUFFLES = 200
_OWN = {"reduced", "minimal", "none"}


@dataclass
class Episode:
    """A perturbation of an active cluster, and what came of it."""

    home: int
    at: Window
    outcome: str = "held"  # or "returned", "lost", or "open" while the thread could still tell
    left: Window | None = None
    back: Window | None = None
    delay: int | None = None  # windows away
    room: int = 0  # windows that it had for a re-entry
    support: str | None = None  # of a return: "own", "reconstructed" or "unknown"
    chance: int = 0  # bit n: whether it returned in shuffle n


def episodes(thread: Sequence[Window]) -> list[Episode]:
    clusters = marks.path(thread)
    starts: list[tuple[int, int, int]] = []  # the first and last pressure, and the home
    homes = {
        n: stay.cluster
        for stay in marks.stays(clusters)
        for n in range(stay.first + ACTIVE, stay.last + 3)
    }
    pressed = [n for n, one in enumerate(thread) if one.family]
    # Pressure that is kept up is one perturbation, unless the entity came home in between.
    for before, n in zip([None, *pressed], pressed, strict=False):
        if before is not None and starts and n - before <= SOON:
            first, _, home = starts[-1]
            away = _pair(since := clusters[first:n], 0, home, is_in=False)
            if away is None or _pair(since, away, home, is_in=True) is None:
                starts[-1] = (first, n, home)
                continue
        if n in homes:
            starts.append((n, n, homes[n]))
    ends = [first for first, _, _ in starts[1:]] + [len(thread)]
    return [
        _followed(thread, clusters, *start, end) for start, end in zip(starts, ends, strict=False)
    ]


def _followed(
    thread: Sequence[Window], clusters: marks.Path, first: int, last: int, home: int, end: int
) -> Episode:
    found, soon = Episode(home, thread[first]), min(end, last + SOON + 1)
    if (left := _pair(clusters[first:soon], 0, home, is_in=False)) is None:
        found.outcome = "open" if last + 2 >= end == len(thread) else "held"
        return found
    left += first
    after = clusters[left : min(end, max(left, last) + HORIZON + 2)]
    found.left, found.room = thread[left], len(after)
    if (delay := _pair(after, 0, home, is_in=True)) is None:
        is_over = end < len(thread) or len(after) >= HORIZON + 2
        found.outcome = "lost" if is_over else "open"
        return found
    found.outcome, found.back, found.delay = "returned", thread[left + delay], delay
    found.support = _support(thread[left : left + delay + 2])
    return found


def _pair(clusters: marks.Path, start: int, home: int, *, is_in: bool) -> int | None:
    """Where two windows in a row are first both at home, or both not."""
    for n in range(start, len(clusters) - 1):
        if (clusters[n] == home) == (clusters[n + 1] == home) == is_in:
            return n
    return None


def _support(windows: Sequence[Window]) -> str:
    if any(one.has_retrieved or one.scaffold == "full" for one in windows):
        return "reconstructed"
    return "own" if {one.scaffold for one in windows} <= _OWN else "unknown"


def shuffle(found: Sequence[Episode], threads: Sequence[Sequence[Window]]) -> None:
    """Would it have come back anyway? Follow each departure with the entity's runs of windows in
    one cluster, in random order."""
    runs = [(key, len([*some])) for one in threads for key, some in groupby(marks.path(one))]
    draws = _drawn(runs)
    for episode in (one for one in found if one.left):
        for n in range(SHUFFLES):
            last: int | None = episode.home
            at = 0
            while at < episode.room - 1:
                cluster, length = next(draws)
                if cluster == last and cluster is not None:  # it has left, so there are others
                    continue
                if cluster == episode.home and length > 1 and at > 1:
                    episode.chance |= 1 << n
                    break
                at, last = at + length, cluster


def _drawn(runs: list[tuple[int | None, int]]) -> Iterator[tuple[int | None, int]]:
    chance = random.Random(0)
    while True:
        yield from chance.choices(runs, k=1000)


def interval(hits: int, tries: int) -> tuple[float, float]:
    """Wilson's, at 95%."""
    middle, z = hits + 1.92, 1.96
    half = z * math.sqrt(hits * (tries - hits) / max(1, tries) + 0.96)
    return max(0, (middle - half) / (tries + 3.84)), min(1, (middle + half) / (tries + 3.84))


def rates(found: Sequence[Episode]) -> dict[str, Any]:
    """Of those that left. One whose thread ends before it is back counts as not returned."""
    left = [one for one in found if one.left]
    back = [one for one in left if one.back]
    supports = Counter(one.support for one in back)
    counts = {"perturbations": len(found), "left": len(left), "returned": len(back)}
    counts |= {name: supports[name] for name in ("own", "reconstructed", "unknown")}
    if not left:
        return counts | dict.fromkeys(("rate", "interval", "shuffled", "shuffled_interval", "p"))
    shuffled = sorted(sum(one.chance >> n & 1 for one in left) for n in range(SHUFFLES))
    tail = SHUFFLES // 40
    return counts | {
        "rate": round(len(back) / len(left), 3),
        "interval": [round(one, 3) for one in interval(len(back), len(left))],
        "shuffled": round(sum(shuffled) / SHUFFLES / len(left), 3),
        "shuffled_interval": [round(shuffled[n] / len(left), 3) for n in (tail, -tail - 1)],
        "p": round((1 + sum(one >= len(back) for one in shuffled)) / (1 + SHUFFLES), 3),
    }
