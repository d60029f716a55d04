"""What one side did to a sequence: what it kept, moved, added and cut."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from lychd.smith.merge.align import Item, align
from lychd.smith.merge.diff import gaps

T = TypeVar("T", bound=Item)


class Side(Generic[T]):
    def __init__(self, base: Sequence[T], items: Sequence[T]) -> None:
        pairs = align(base, items)
        self.base, self.items = base, items
        self.edits = gaps(pairs, len(base), len(items))
        self.in_place = {base[i]: items[j] for i, j in pairs}
        self._places = {item: at for at, item in enumerate(items)}
        self._placed = set(self.in_place.values())
        loose = self.loose(items)
        gone, come = _singles([old for old in base if old not in self.in_place]), _singles(loose)
        self.moved_from = {come[same]: gone[same] for same in gone.keys() & come.keys()}
        self.now = self.in_place | {old: new for new, old in self.moved_from.items()}
        self.added = {
            same: item
            for same, item in come.items()
            if same not in gone and (item.unique or item.member)
        }
        self.novel = {item.form for item in loose} - {old.form for old in base}

    def loose(self, items: Sequence[T]) -> list[T]:
        """Those that the base does not have at this place."""
        return [item for item in items if item not in self._placed]

    def unsettles(self, other: "Side[T]") -> str:
        """Why an edit of the other side, next to one of these, has no sure place."""
        added_at = {edit.start for edit in other.edits if edit.start == edit.end}
        cut_until = {edit.end for edit in other.edits if edit.start < edit.end}
        if any(self._swapped(*self.base[at - 1 : at + 1]) for at in added_at - {0, len(self.base)}):
            return "one side added code between two steps that the other swapped"
        for start, end, first, last in self.edits:
            new = self.items[first:last]
            if start == end and start in cut_until and new[0].continues:
                return "one side added a clause to what the other deleted"
            for place, edge in ((start, start), (end, end - 1)):
                if start < end and place in added_at and any(i.wraps(self.base[edge]) for i in new):
                    return "one side added code at the edge of what the other put in a block"
        return ""

    def _swapped(self, first: T, second: T) -> bool:
        if not all(old in self.now and old.is_step for old in (first, second)):
            return False
        return self._places[self.now[first]] > self._places[self.now[second]]


def _singles(items: Sequence[T]) -> dict[Hashable, T]:
    counts = Counter(item.identity for item in items)
    return {item.identity: item for item in items if item.can_move and counts[item.identity] == 1}
