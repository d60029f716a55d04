"""Carry an edit to Python code that the other side only moved or re-indented."""

from collections import defaultdict

from lychd.smith.merge.diff import edits, matches
from lychd.smith.merge.statements import Statement, flat_python, text_of

_MOST_WORK = 5_000_000  # edits times statements
_LEAST_TOKENS = 12  # what is recognised far from its place must be more than a common phrase


def follow(base: str, mover: str, other: str) -> tuple[str, str]:
    """The base and the mover, with the other side's edits of moved code made in both."""
    old, moved, edited = map(flat_python, (base, mover, other))
    in_old, in_moved = _Index(old), _Index(moved)
    stayed = dict(matches(_keys(old), _keys(moved)))
    changes: list[tuple[int, int, list[Statement], int, list[Statement]]] = []
    others, unmoved = edits(_keys(old), _keys(edited)), set(stayed.values())
    for start, end, first, last in others if len(others) * len(old) < _MOST_WORK else []:
        new = edited[first:last]
        if all(at in stayed for at in (range(start, end) or (start - 1, start))):
            continue
        for low, high in _windows(old, start, end, new):
            places = in_moved.find(old[low:high])
            if len(places) != 1 or len(in_old.find(old[low:high])) != 1:
                continue
            place = places[0] + start - low
            near = _between(stayed, low, len(moved))
            if (
                places[0] not in near
                and sum(len(one.head) for one in old[low:high]) < _LEAST_TOKENS
            ):
                continue
            after = moved[place + end - start]
            if start == end == high and len(after.indent) >= len(moved[place - 1].indent):
                continue  # the mover's block goes on, so its end is elsewhere
            shifted = _shifted(old[low:high], moved[places[0] :], new)
            if shifted is not None and (places[0] not in unmoved or places[0] == stayed.get(low)):
                changes.append((start, end, new, place, shifted))
                break
    # From the end, so that the places of the others hold.
    for start, end, new, _, _ in reversed(changes):
        old[start:end] = new
    for start, end, _, place, shifted in sorted(changes, key=lambda change: -change[3]):
        moved[place : place + end - start] = shifted
    return text_of(old), text_of(moved)


def _keys(statements: list[Statement]) -> list[object]:
    return [(one.indent, one.head) for one in statements]


def _between(stayed: dict[int, int], at: int, length: int) -> range:
    """The mover's stretch between the nearest statements that stayed where they were."""
    low = max((new for old, new in stayed.items() if old < at), default=-1)
    return range(low + 1, min((new for old, new in stayed.items() if old > at), default=length))


def _windows(
    old: list[Statement], start: int, end: int, new: list[Statement]
) -> list[tuple[int, int]]:
    """Stretches of the base by which to recognise the place of an edit, the surest first."""
    found = [(start - 1, end + 1)]
    if start < end:
        found += [(start - 1, end), (start, end + 1), (start, end)]
    elif start and len(old[end].indent) < len(new[0].indent):
        # Added at the end of a block: it follows only if the whole block moved.
        opener = (at for at in range(start)[::-1] if len(old[at].indent) < len(new[0].indent))
        found += [(next(opener, -1), end)]
    return [(low, high) for low, high in found if low >= 0 and high < len(old)]


def _shifted(
    was: list[Statement], now: list[Statement], new: list[Statement]
) -> list[Statement] | None:
    """`new` indented as the mover indented its surroundings, if all of them alike."""
    pairs = [(one.indent, other.indent) for one, other in zip(was, now, strict=False)]
    outer, target = min(pairs)
    if any(after != target + before.removeprefix(outer) for before, after in pairs):
        return None
    if not all(one.indent.startswith(outer) for one in new):
        return None
    return flat_python("".join(one.moved_to(target + one.indent[len(outer) :]) for one in new))[:-1]


class _Index:
    def __init__(self, statements: list[Statement]) -> None:
        self.heads = [one.head for one in statements]
        self.places = defaultdict(list)
        for at, head in enumerate(self.heads):
            self.places[head].append(at)

    def find(self, window: list[Statement]) -> list[int]:
        heads = [one.head for one in window]
        return [at for at in self.places[heads[0]] if self.heads[at : at + len(heads)] == heads]
