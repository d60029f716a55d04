"""The detector: name each use that works with the old environment and surely not with the new."""

import ast
import copy
import difflib
import textwrap
from contextlib import suppress
from pathlib import Path

from lychd.smith.api import lookalikes, notices, signatures, successors, syntax
from lychd.smith.api.comparison import Comparison, Lines
from lychd.smith.api.environment import Environment
from lychd.smith.api.guards import Guards
from lychd.smith.api.records import Break
from lychd.smith.api.things import Instance
from lychd.smith.api.uses import Failure, Uses

LINES_SHOWN = 25
TEXT_SHOWN = 4000


@syntax.uncollected()
def find_breaks(
    folder: Path, old: Environment, new: Environment, only: Lines | None = None
) -> list[Break]:
    """With `only`, the folder is the new core itself, and just those lines are checked."""
    both = Comparison(folder, old, new, only)
    return describe(both, breaking(both))


def breaking(both: Comparison) -> list[Failure]:
    found = []
    for file in both.sources:
        failures = Uses(both, file).failures()
        raising = [one for one in failures if one.kind != "override"]
        for one in sorted(failures, key=lambda one: (one.node.lineno, one.node.col_offset)):
            with suppress(RecursionError):
                if one.worked and _matters(both, one) and not Guards(both, one, raising).hold():
                    found.append(one)
    return found


def _matters(both: Comparison, failure: Failure) -> bool:
    node = failure.node
    if failure.kind != "override":
        return both.covers(failure.file, node.lineno, node.end_lineno)
    # A method that the base merely dropped may be the class's own by now. One that has a
    # successor is no longer called, unless the class serves both versions.
    heirs = [one for one in successors.candidates(both, failure, ()) if not one.raises]
    if not heirs or any(one.name in failure.scope.bindings for one in heirs):
        return False
    both_there = any(both.old.find(failure.was, one.name) for one in heirs)
    return not both_there or lookalikes.is_called(both, failure)


def describe(both: Comparison, failures: list[Failure]) -> list[Break]:
    found = []
    for one in failures:
        name, problem = one.name, f"{one.name} is gone"
        if one.misfit:
            keyword = one.misfit.keyword
            name += f"({keyword.arg}=)" if keyword else "()"
            problem = f"{one.name}() {one.misfit.problem}"
        elif one.kind == "name" and both.new.find(one.now, one.member):
            problem = f"{one.name} is no longer imported here"
        elif one.kind == "override":
            problem = f"{one.name} was renamed, so this override is no longer called"
        elif isinstance(one.was, Instance) and (bound := both.old.find(one.was, one.member)):
            holder = bound[0].scope  # the class that had it, not the one that inherited it
            holder = (
                holder.parent if isinstance(holder.node, syntax.Def) and holder.parent else holder
            )
            name = f"{holder.name}.{one.member}"
            problem = f"{name} is gone"
        context = ""
        with suppress(RecursionError):
            context = _context(both, one)[:TEXT_SHOWN]
        found.append(Break(one.file, one.node.lineno, name, problem, context))
    return list(dict.fromkeys(found))


def _context(both: Comparison, failure: Failure) -> str:
    if failure.misfit:
        sides = (("old", both.old, failure.was), ("new", both.new, failure.now))
        found = [(side, signatures.signature(world, thing)) for side, world, thing in sides]
        return "\n".join(f"The {side} version:\n{_short(s.scope.node)}" for side, s in found if s)
    trail = successors.trail(both, failure)
    parts = [f"The old version:\n{_short(binding.node)}" for binding in trail[-1:]]
    parts += [f'It says: "{text}"' for text in notices.about(both.old, trail, failure.member)]
    names = [name for name, _ in lookalikes.members(both.new, failure.now)]
    if near := difflib.get_close_matches(failure.member, set(names), cutoff=0.5):
        parts.append(f"The nearest names in the new version: {', '.join(near)}")
    return "\n".join(parts)


def _short(node: ast.AST) -> str:
    if isinstance(node, syntax.Def | ast.ClassDef) and node.body[1:] and syntax.docstring(node):
        node = copy.copy(node)
        node.body = node.body[1:]
    lines = ast.unparse(node).splitlines()
    more = ["..."] if len(lines) > LINES_SHOWN else []
    return textwrap.indent("\n".join([*lines[:LINES_SHOWN], *more]), "    ")
