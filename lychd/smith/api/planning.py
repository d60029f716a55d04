"""Repair in rounds: a mended import can bring to light what else changed behind it."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from lychd.smith.api import detect, repairs, successors, syntax
from lychd.smith.api.changes import Repair
from lychd.smith.api.comparison import Comparison, Lines
from lychd.smith.api.environment import Environment
from lychd.smith.api.modules import Module
from lychd.smith.api.records import Caught, Edit, Plan
from lychd.smith.api.uses import Failure

ROUNDS = 4


@syntax.uncollected()
def plan(
    folder: Path,
    old: Environment,
    new: Environment,
    caught: Sequence[Caught] = (),
    only: Lines | None = None,
) -> Plan:
    both, edits = Comparison(folder, old, new, only), []
    failures = detect.breaking(both)
    for _ in range(ROUNDS):
        wanted = defaultdict(list)
        for failure in failures:
            with suppress(RecursionError):
                if repair := repairs.repair(both, failure, caught):
                    wanted[failure.file].append((failure, repair))
        made = [edit for file, found in wanted.items() for edit in _apply(both, file, found)]
        if not made:
            break
        edits += made
        both.refresh()
        failures = detect.breaking(both)
    files = {str(path.relative_to(both.folder)): data for path, data in both.edited.items()}
    may_warn = any(_may_warn(both, failure) for failure in failures)
    return Plan(files, list(dict.fromkeys(edits)), detect.describe(both, failures), may_warn)


def _may_warn(both: Comparison, failure: Failure) -> bool:
    """Not a plain definition that has left a module which never speaks of warnings."""
    with suppress(RecursionError):
        trail = successors.trail(both, failure)
        if trail and isinstance(failure.now, Module) and not failure.misfit:
            return any(
                not isinstance(one.node, syntax.Def)
                or one.node.decorator_list
                or re.search(rb"(?i)warn|deprecat", one.scope.source.data)
                for one in trail
            )
    return True


def _apply(both: Comparison, file: str, wanted: list[tuple[Failure, Repair]]) -> list[Edit]:
    from lychd.smith.api.rewrite import rewrite  # LibCST is slow to import

    source = both.sources[file]
    data, made = rewrite(source, [repair.changes for _, repair in wanted])
    if data == source.data:
        return []
    both.edited[both.folder / file] = data
    before, after = (decode_source(one).split("\n") for one in (source.data, data))
    became = _line_map(before, after)
    if both.only is not None:
        lines = {n + 1 for line in both.only[file] for n in became.get(line - 1, ())}
        both.only = {**both.only, file: lines}
    edits = []
    for failure, repair in (wanted[number] for number in made):
        nodes = [change.node for change in repair.changes]
        rows = sorted({_row(node) for node in nodes} | {_row(failure.node)})
        if failure.kind == "import":
            statement = source.parents[failure.node]
            rows = sorted({*rows, *range(_row(statement), getattr(statement, "end_lineno", 0))})
        rows = [row for row in rows if [after[n] for n in became[row]] != [before[row]]]
        was = "\n".join(before[row] for row in rows)
        now = "\n".join(after[n] for n in sorted({n for row in rows for n in became[row]}))
        edits.append(Edit(file, failure.node.lineno, was, now, repair.method, repair.evidence))
    return edits


def _row(node: object) -> int:
    """Where a node's name is, from 0: that of an attribute is at its end."""
    return int(getattr(node, "end_lineno" if hasattr(node, "attr") else "lineno")) - 1


def _line_map(before: list[str], after: list[str]) -> dict[int, list[int]]:
    """For each line, those that it became. Added lines belong to the line above them."""
    became: dict[int, list[int]] = defaultdict(list)
    for kind, start, end, first, last in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind == "insert":
            became[max(start - 1, 0)] += range(first, last)
        for offset, row in enumerate(range(start, end)):
            became[row] += [first + offset] if end - start == last - first else range(first, last)
    return became
