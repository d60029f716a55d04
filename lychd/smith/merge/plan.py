"""Decide which items a merged sequence has, and in what order. The caller merges each item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from lychd.smith.merge.align import align
from lychd.smith.merge.diff import gaps, regions
from lychd.smith.merge.records import Unsure
from lychd.smith.merge.sides import Side, T

Commute = Callable[[Sequence[T], Sequence[T]], bool]
_DELETED = "one side deleted or replaced what the other changed"


@dataclass(frozen=True)
class Kept(Generic[T]):
    """One item of the result, as each version has it."""

    base: T | None
    ours: T | None
    theirs: T | None

    @property
    def one(self) -> T:
        item = self.ours or self.theirs
        assert item
        return item


@dataclass(frozen=True)
class Clash(Generic[T]):
    base: Sequence[T]
    ours: Sequence[T]
    theirs: Sequence[T]
    why: str


def plan(
    base: Sequence[T], ours: Sequence[T], theirs: Sequence[T], commute: Commute[T],
    methods: set[str], *, touching: bool = False,
) -> list[Kept[T] | Clash[T]]:  # fmt: skip
    """`commute` says whether two insertions at one place mean the same in either order."""
    planner = _Planner(base, ours, theirs, commute, methods)
    mine, yours = planner.mine, planner.yours
    steps: list[Kept[T] | Clash[T]] = []
    for at in regions(len(base), mine.edits, yours.edits, touching=touching):
        runs = base[at.base], ours[at.ours], theirs[at.theirs]
        try:
            steps += planner.region(*runs)
        except Unsure as unsure:
            steps.append(Clash(*runs, str(unsure)))
    # What moved is in two regions at once, so neither of them can be left open alone.
    open_ends = (step.why for step in steps if isinstance(step, Clash) and planner.crossed)
    doubt = mine.unsettles(yours) or yours.unsettles(mine) or planner.doubled(steps)
    if why := next(open_ends, doubt):
        return [Clash(base, ours, theirs, why)]
    return steps


class _Planner(Generic[T]):
    def __init__(
        self, base: Sequence[T], ours: Sequence[T], theirs: Sequence[T], commute: Commute[T],
        methods: set[str],
    ) -> None:  # fmt: skip
        self.mine, self.yours = Side(base, ours), Side(base, theirs)
        self.commute, self.methods = commute, methods
        self.twins = self.mine.added.keys() & self.yours.added.keys()
        self.crossed = False

    def region(self, base: Sequence[T], ours: Sequence[T], theirs: Sequence[T]) -> list[Kept[T]]:
        mine, yours = self.mine, self.yours
        if base and base[0] in mine.in_place and base[0] in yours.in_place:
            return [Kept(old, mine.in_place[old], yours.in_place[old]) for old in base]
        for old in base:
            left = [side.now[old] for side in (mine, yours) if old in side.now]
            if any(item.form != old.form for item in left):
                if len(left) == 1:
                    raise Unsure(_DELETED)
                self.methods.add("moved code")
            self.crossed |= any(
                old in side.now and old not in side.in_place for side in (mine, yours)
            )
        new_ours, new_theirs = mine.loose(ours), yours.loose(theirs)
        cuts = [[old for old in base if old not in side.now] for side in (mine, yours)]
        merged = self._interleave(new_ours, new_theirs, bool(cuts[0] and cuts[1]))
        shared = len(merged) < len(new_ours) + len(new_theirs)
        for new, cut in ((new_ours, cuts[1]), (new_theirs, cuts[0])):
            # Only a definition is surely not a new version of what stood in its place.
            if cut and not shared and not all(item.unique and item.sort for item in new):
                raise Unsure(_DELETED)
        return [kept for step in merged if (kept := self._traced(step))]

    def _interleave(self, ours: list[T], theirs: list[T], replacing: bool) -> list[Kept[T]]:
        """Both sides' new items, with those that they share once."""
        pairs = align(ours, theirs, guess=False)
        between = {edit.end: edit for edit in gaps(pairs, len(ours), len(theirs))}
        only_ours = [item for edit in between.values() for item in ours[edit.start : edit.end]]
        only_theirs = [item for edit in between.values() for item in theirs[edit.first : edit.last]]
        if only_ours and only_theirs and (replacing or not self.commute(only_ours, only_theirs)):
            did = "changed the same code" if replacing else "added code at the same place"
            raise Unsure(f"both sides {did}")
        steps: list[Kept[T]] = []
        for i, j in [*pairs, (len(ours), len(theirs))]:
            if edit := between.get(i):
                left, right = ours[edit.start : i], theirs[edit.first : j]
                if left and right:
                    self.methods.add("both additions")
                elif pairs and not self.commute(left, right):
                    raise Unsure("both sides changed the same code")
                elif pairs:
                    self.methods.add("one side contains the other")
                runs = [Kept(None, i, None) for i in left], [Kept(None, None, i) for i in right]
                for run in sorted(filter(None, runs), key=lambda run: max(k.one.rank for k in run)):
                    steps += run
            if i < len(ours):
                steps.append(Kept(None, ours[i], theirs[j]))
        return steps

    def _traced(self, step: Kept[T]) -> Kept[T] | None:
        """With its counterparts from elsewhere, if it moved or if both sides added it."""
        mine, yours, item = self.mine, self.yours, step.one
        if old := mine.moved_from.get(item) or yours.moved_from.get(item):
            if old not in mine.now or old not in yours.now:
                return None
            if (
                step.ours
                and step.theirs
                and not (step.ours in mine.moved_from and step.theirs in yours.moved_from)
            ):
                raise Unsure("one side moved code that the other repeated")
            if not step.ours and old not in mine.in_place:
                raise Unsure("the sides moved the same code to different places")
            return Kept(old, mine.now[old], yours.now[old])
        if item.identity in self.twins and not (step.ours and step.theirs):
            self.crossed = True
            return Kept(None, item, yours.added[item.identity]) if step.ours else None
        return step

    def doubled(self, steps: list[Kept[T] | Clash[T]]) -> str:
        lone = [step for step in steps if isinstance(step, Kept) and not step.base]
        ours = {step.one.form for step in lone if not step.theirs and step.one.sort != "#"}
        theirs = {step.one.form for step in lone if not step.ours}
        if ours & theirs & self.mine.novel:
            return "the sides added the same code at different places"
        return ""
