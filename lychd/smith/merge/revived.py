"""One side's removal must hold, wherever the other side has put that code."""

from collections import Counter
from collections.abc import Iterator
from typing import TypeVar

from lychd.smith.merge.import_lines import Run, names, names_in
from lychd.smith.merge.records import Unsure
from lychd.smith.merge.statements import Statement
from lychd.smith.merge.tokens import PYTHON

T = TypeVar("T")
_LEAST_TOKENS = 3  # `pass` and `return x` recur by chance


def refuse(base: Run, ours: Run, theirs: Run, result: str) -> None:
    imports = _removed(*(Counter(names(run)) for run in (base, ours, theirs)))
    if imports and (back := imports.intersection(names_in(result))):
        raise Unsure(f"one side moved the import of `{min(back)[1]}`, which the other removed")
    gone = _removed(*(Counter(one.head for one in _simple(run)) for run in (base, ours, theirs)))
    kept = {one.code.strip() for one in _simple([*ours, *theirs]) if one.head in gone}
    if kept and (found := kept.intersection(map(str.strip, PYTHON.logical_lines(result)))):
        raise Unsure(f"one side moved `{min(found).splitlines()[0]}`, which the other removed")


def _removed(base: Counter[T], ours: Counter[T], theirs: Counter[T]) -> set[T]:
    """What one side has no more, and the other has no more often than before."""
    return {
        one
        for one, count in base.items()
        if not (ours[one] and theirs[one]) and ours[one] + theirs[one] <= count
    }


def _simple(run: Run) -> Iterator[Statement]:
    for statement in run:
        if not statement.sort and len(statement.head) >= _LEAST_TOKENS:
            yield statement
        yield from _simple(statement.body)
