"""Say which item of a changed sequence is which item of the original."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

from lychd.smith.merge.diff import Pair, gaps, matches

_MOST_COMPARISONS = 2_500
Form = tuple[str, ...]


class Item:
    """A statement, an element between commas, or a token."""

    form: Form  # its tokens and comments, without layout
    key: str = ""  # what it is about, if it says so: a name, a keyword, a module
    sort: str = ""  # only items of one sort can be edits of each other
    unique: bool = False  # a sequence has one item with this key, wherever it stands
    member: bool = False  # of a collection, where one is enough if both sides add it
    rank: int = 2  # of two insertions at one place, the lower goes first

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(self.form)

    @property
    def identity(self) -> Hashable:
        return self.key if self.unique else self.form

    @property
    def can_move(self) -> bool:
        return self.sort != "#"

    @property
    def continues(self) -> bool:
        """Whether it is part of the item before it, as `else` is."""
        return False

    @property
    def is_step(self) -> bool:
        """Whether it acts, so that its order among its neighbours counts."""
        return False

    def wraps(self, old: "Item") -> bool:
        return False

    def likeness(self, new: "Item") -> float:
        """Below a half, `new` is not taken for an edit of this item."""
        if self.sort != new.sort:
            return 0
        shared = 2 * (self.words & new.words).total() / (len(self.form) + len(new.form) or 1)
        return shared**2 if self.unique and new.unique else shared  # another name: ask for more


def align(old: Sequence[Item], new: Sequence[Item], *, guess: bool = True) -> list[Pair]:
    """Matched positions, in order: the same items, then the same keys, then by likeness."""
    staying = {item.key for item in old if item.unique} & {item.key for item in new if item.unique}

    def by_key(left: Sequence[Item], right: Sequence[Item]) -> list[Pair]:
        return matches([item.key or item for item in left], [item.key or item for item in right])

    def by_likeness(left: Sequence[Item], right: Sequence[Item]) -> list[Pair]:
        if not guess or len(left) * len(right) > _MOST_COMPARISONS:
            return []
        scores = [
            (-one.likeness(other), i, j)
            for i, one in enumerate(left)
            for j, other in enumerate(right)
            if one.key not in staying and other.key not in staying
        ]
        found: list[Pair] = []
        for score, i, j in sorted(scores):
            if score <= -0.5 and all((i - a) * (j - b) > 0 for a, b in found):
                found.append((i, j))
        return found

    pairs = matches([item.identity for item in old], [item.identity for item in new])
    finer: Callable[[Sequence[Item], Sequence[Item]], list[Pair]]
    for finer in (by_key, by_likeness):
        for start, end, first, last in gaps(pairs, len(old), len(new)):
            if start < end and first < last:
                pairs += [(start + i, first + j) for i, j in finer(old[start:end], new[first:last])]
        pairs.sort()
    return pairs
