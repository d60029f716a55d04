"""Compare sequences: of lines, statements or tokens."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, TypeVar

from lychd.smith.merge.records import Unsure

T = TypeVar("T")
Pair = tuple[int, int]
_MOST_COMPARISONS = 250_000  # difflib is quadratic at best; a larger stretch counts as replaced


class Edit(NamedTuple):
    """`base[start:end]` became `side[first:last]`."""

    start: int
    end: int
    first: int
    last: int


class Region(NamedTuple):
    """One stretch of the base, and what stands for it on each side."""

    base: slice
    ours: slice
    theirs: slice


def lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, only a line feed ends a line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def pick(three: Iterable[T], why: str = "both sides changed the same code") -> T:
    """The merge of base, ours and theirs, for something that has no parts."""
    base, ours, theirs = three
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    raise Unsure(why)


def matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Pair]:
    """The positions of equal items, in order. Items that occur once are matched first."""
    found: list[Pair] = []
    pending = [(Edit(0, len(old), 0, len(new)), 0)]
    while pending:
        (start, end, first, last), depth = pending.pop()
        while start < end and first < last and old[start] == new[first]:
            found.append((start, first))
            start, first = start + 1, first + 1
        while start < end and first < last and old[end - 1] == new[last - 1]:
            end, last = end - 1, last - 1
            found.append((end, last))
        left, right = old[start:end], new[first:last]
        if not left or not right:
            continue
        pairs = _unique_matches(left, right) if depth < 16 else []
        if pairs:
            pending += [
                (Edit(start + a, start + b, first + c, first + d), depth + 1)
                for a, b, c, d in gaps(pairs, len(left), len(right))
            ]
        elif len(left) * len(right) <= _MOST_COMPARISONS:
            blocks = SequenceMatcher(None, left, right).get_matching_blocks()
            pairs = [(i + step, j + step) for i, j, size in blocks for step in range(size)]
        found += [(start + i, first + j) for i, j in pairs]
    return sorted(found)


def _unique_matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Pair]:
    """The longest rising chain of the items that each sequence has once."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: j for j, item in enumerate(new) if in_new[item] == 1 == in_old[item]}
    tops: list[Pair] = []
    before: dict[Pair, Pair | None] = {}
    for pair in [(i, places[item]) for i, item in enumerate(old) if item in places]:
        pile = bisect_left(tops, pair[1], key=lambda top: top[1])
        before[pair] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair]
    chain = tops[-1:]
    while chain and (previous := before[chain[-1]]):
        chain.append(previous)
    return chain[::-1]


def gaps(pairs: Iterable[Pair], old_length: int, new_length: int) -> list[Edit]:
    """What lies between matched positions."""
    found, start, first = [], 0, 0
    for end, last in [*pairs, (old_length, new_length)]:
        if start < end or first < last:
            found.append(Edit(start, end, first, last))
        start, first = end + 1, last + 1
    return found


def edits(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Edit]:
    return gaps(matches(old, new), len(old), len(new))


def regions(
    length: int, ours: list[Edit], theirs: list[Edit], *, touching: bool
) -> Iterator[Region]:
    """Cut a base of `length` items so that edits which overlap share a region.

    Two insertions at one place always do; with `touching`, so do any edits that meet.
    """
    queue = sorted((edit, side) for side, own in enumerate((ours, theirs)) for edit in own)[::-1]
    done, shifts = 0, [0, 0]

    def region(start: int, end: int, before: list[int]) -> Region:
        sides = (slice(start + old, end + new) for old, new in zip(before, shifts, strict=True))
        return Region(slice(start, end), *sides)

    while queue:
        start, end = queue[-1][0][:2]
        if done < start:
            yield region(done, start, shifts)
        before = shifts.copy()
        while queue:
            edit, side = queue[-1]
            if not (edit.start < end or edit.end == start or (touching and edit.start == end)):
                break
            queue.pop()
            end, shifts[side] = max(end, edit.end), edit.last - edit.end
        yield region(start, end, before)
        done = end
    if done < length:
        yield region(done, length, shifts)


def stretches(
    base: Sequence[str], ours: Sequence[str], theirs: Sequence[str], *, touching: bool = True
) -> Iterator[tuple[str, str, str]]:
    """The three texts of each region."""
    for at in regions(len(base), edits(base, ours), edits(base, theirs), touching=touching):
        yield "".join(base[at.base]), "".join(ours[at.ours]), "".join(theirs[at.theirs])
