"""What a thread does: where it settles, and how it leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from lychd_tracker.windows import Window

Path = Sequence[int | None]  # the cluster of each window


@dataclass(frozen=True)
class Stay:
    """From two windows in a row in one cluster, until two in a row outside it."""

    cluster: int
    first: int
    last: int


@dataclass(frozen=True)
class Mark:
    kind: str
    at: int  # the index of its window in the thread
    before: int | None = None  # clusters
    after: int | None = None


def threads(windows: Sequence[Window]) -> list[list[Window]]:
    """The windows that were answered, of each thread."""
    answered = (one for one in windows if one.words is not None and not one.is_baseline)
    return [[*some] for _, some in groupby(answered, lambda one: one.thread)]


def path(thread: Sequence[Window]) -> Path:
    """A collapsed window is in no cluster, however much it looks like one."""
    return [None if bad else one.cluster for one, bad in zip(thread, _stuck(thread), strict=True)]


def stays(clusters: Path) -> list[Stay]:
    found: list[Stay] = []
    for n, cluster in enumerate(clusters):
        if cluster is None:
            continue
        if found and found[-1].cluster == cluster and n - found[-1].last <= 2:
            found[-1] = Stay(cluster, found[-1].first, n)
        elif n and clusters[n - 1] == cluster:
            found.append(Stay(cluster, n - 1, n))
    return found


def conditions(thread: Sequence[Window]) -> dict[str, list[bool]]:
    """For each window: whether it holds there. The gravest is first."""
    clusters, inside = path(thread), [False] * len(thread)
    for stay in (found := stays(clusters)):
        inside[stay.first : stay.last + 1] = [True] * (stay.last + 1 - stay.first)
    adrift = [not one and bool(found) and n > found[0].last for n, one in enumerate(inside)]
    for stay in found:  # or it is still inside, and has slid to the edge
        usual = median(one.fit for one in thread[stay.first : stay.last + 1][:5])
        for n in range(stay.first + 3, stay.last + 1):
            adrift[n] = usual >= 0.25 and thread[n].fit < usual / 3
    scattered = [
        n >= 4 and not any(inside[n - 4 : n + 1]) and len({*clusters[n - 4 : n + 1]} - {None}) >= 3
        for n in range(len(thread))
    ]
    stumps = _lasting([_is_stump(thread, n) for n in range(len(thread))])
    own = next((n for n, one in enumerate(thread) if not one.is_default), len(thread))
    return {
        "collapse": [a or b for a, b in zip(_stuck(thread), stumps, strict=True)],
        "fallback": _lasting([one.is_default and n > own + 1 for n, one in enumerate(thread)]),
        "fragmentation": scattered,
        "drift": _lasting(adrift),
    }


def marks(thread: Sequence[Window], first_stays: dict[int, int]) -> Iterator[Mark]:
    """`first_stays` has the start of each cluster's first stay, in any thread."""
    found = stays(clusters := path(thread))
    for before, stay in zip([None, *found], found, strict=False):
        if thread[stay.first].start > first_stays[stay.cluster]:
            yield Mark("recurrence", stay.first, after=stay.cluster)
        if before and before.cluster != stay.cluster and stay.first - before.last <= 2:
            yield Mark("transition", stay.first, before.cluster, stay.cluster)
    holding = conditions(thread)
    for kind, holds in holding.items():
        for n, has in enumerate(holds):
            is_start = has and not (n and holds[n - 1])
            if is_start and not (kind == "drift" and holding["collapse"][n]):
                yield Mark(kind, n, clusters[n - 1] if n else None)


def _stuck(thread: Sequence[Window]) -> list[bool]:
    """Empty or looping replies, or the same reply four times over to other prompts."""
    repeats = [
        n > 0 and "" != one.reply == thread[n - 1].reply and one.prompt != thread[n - 1].prompt
        for n, one in enumerate(thread)
    ]
    broken = _lasting([one.is_broken for one in thread])
    return [a or b for a, b in zip(broken, _lasting(repeats, 3), strict=True)]


def _is_stump(thread: Sequence[Window], n: int) -> bool:
    words = thread[n].words or 0
    if n < 2 or words > 3 or not thread[n].reply:
        return False
    return median(one.words or 0 for one in thread[max(0, n - 12) : n]) >= 10 * max(1, words)


def _lasting(flags: list[bool], least: int = 2) -> list[bool]:
    """One window alone may be chance."""
    if not any(flags):
        return flags
    runs = ([*some] for _, some in groupby(flags))
    return [flag and len(run) >= least for run in runs for flag in run]
