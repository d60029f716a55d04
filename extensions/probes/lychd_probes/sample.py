"""Which windows are probed, and which threads are kept for the test."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import lychd_observer as observer
from lychd.api import Context

LONGEST = 1000  # characters of a prompt, and of a reply
FEWEST_THREADS = 5
_FEWEST_WINDOWS = {"training": 20, "test": 10}
_SHARE = 60  # windows that a cluster needs in the sample to have a fair chance


@dataclass(frozen=True)
class Window:
    events: tuple[str, ...]
    thread: str
    cluster: str | None
    prompt: str
    reply: str


def read(context: Context, entity: str, events: Sequence[str]) -> tuple[str, str]:
    """The prompt and the reply. Both are empty where the thread is private, or forgotten."""
    found = observer.at(context, entity, observer.positions(context, entity, events))
    prompt, reply = (
        "\n".join(one.text for one in found if one.role == role and not one.private).strip()
        for role in ("user", "entity")
    )
    return prompt[:LONGEST], reply[:LONGEST]


def choose(
    context: Context, entity: str, tracked: Sequence[Mapping[str, Any]], most: int
) -> list[Window]:
    """The largest clusters, and the rest as one, take turns. Each thread's come out in order."""
    sizes = Counter(one["cluster"] for one in tracked if one["cluster"])
    largest = {name for name, _ in sizes.most_common(max(1, most // _SHARE - 1))}
    queues: dict[str | None, list[int]] = defaultdict(list)
    for n in sorted(range(len(tracked)), key=lambda n: _lot(tracked[n]["events"][0])):
        queues[tracked[n]["cluster"] if tracked[n]["cluster"] in largest else None].append(n)
    chosen: dict[int, Window] = {}
    seen = {""}  # a reply on both sides of the split could be learnt by heart
    for n in (n for turn in zip_longest(*queues.values()) for n in turn if n is not None):
        one = tracked[n]
        prompt, reply = read(context, entity, one["events"])
        if reply not in seen:
            seen.add(reply)
            chosen[n] = Window(tuple(one["events"]), one["thread"], one["cluster"], prompt, reply)
        if len(chosen) == most:
            break
    return [chosen[n] for n in sorted(chosen, key=lambda n: (chosen[n].thread, n))]


def dealt(windows: Sequence[Window], hands: int) -> list[int]:
    """Each window's hand. Whole threads are dealt, so that every hand gets of every cluster."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for one in windows:
        counts[one.thread][one.cluster or ""] += 1
    order = sorted(counts, key=lambda name: (counts[name].most_common(1)[0][0], _lot(name)))
    hand = {name: n % hands for n, name in enumerate(order)}
    return [hand[one.thread] for one in windows]


def in_test(windows: Sequence[Window]) -> list[bool]:
    return [hand == 0 for hand in dealt(windows, 3)]


def lack(windows: Sequence[Window], is_test: Sequence[bool], cluster: str) -> str:
    """Why these windows are too few to say anything of a cluster, if they are."""
    for side, least in _FEWEST_WINDOWS.items():
        some = [one for one, test in zip(windows, is_test, strict=True) if test == (side == "test")]
        for where in ("in", "outside"):
            threads = [one.thread for one in some if (one.cluster == cluster) == (where == "in")]
            if len(threads) < least or len({*threads}) < FEWEST_THREADS:
                return (
                    f"too few {side} windows {where} it: {len(threads)} from "
                    f"{len({*threads})} threads, and {least} from {FEWEST_THREADS} are needed"
                )
    return ""


def _lot(name: str) -> bytes:
    # No seed can be given: whoever may draw again will draw until the result pleases.
    return hashlib.blake2b(name.encode(), digest_size=8).digest()
