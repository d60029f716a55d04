"""The rules for Python's statements."""

import ast
import re
import warnings
from contextlib import suppress
from functools import cache

from lychd.smith.merge import imports, plain, revived, statements
from lychd.smith.merge.blocks import Block, Blocks
from lychd.smith.merge.inline import Inline
from lychd.smith.merge.records import Pieces, Unsure
from lychd.smith.merge.statements import CLAUSES, DEFINITIONS, Statement
from lychd.smith.merge.tokens import PYTHON


class Python(Blocks):
    method = "statements"

    def __init__(self) -> None:
        super().__init__()
        self._trees = cache(statements.python)

    def parse(self, text: str) -> Block:
        return self._trees(text)

    def merge(self, base: str, ours: str, theirs: str) -> Pieces:
        pieces = super().merge(base, ours, theirs)
        if not self.reasons:
            trees = self.parse(base), self.parse(ours), self.parse(theirs)
            revived.refuse(*trees, plain.marked(pieces))
        return pieces

    def indent(self, base: Block, ours: Block, theirs: Block, outer: str) -> str:
        old, mine, yours = (
            next((one.indent for one in block if one.sort != "#"), None)
            for block in (base, ours, theirs)
        )
        choices = (yours, mine) if mine == old else (mine, yours)
        return next((indent for indent in choices if indent is not None), outer)

    def commute(self, ours: Block, theirs: Block) -> bool:
        """Definitions do, as long as they are of different names. Actions do not."""
        if not ours or not theirs:
            return True
        if any(one.sort in CLAUSES for one in [*ours, *theirs]):
            return False
        if _numbers(ours) & _numbers(theirs):
            return False
        if any(
            all(one.sort in (*DEFINITIONS, "#", "imports") for one in run) for run in (ours, theirs)
        ):
            return True
        return all(_only_defines(one, other) for one, other in ((ours, theirs), (theirs, ours)))

    def changed(self, base: Statement, ours: Statement, theirs: Statement, indent: str) -> Pieces:
        if base.sort == "imports":
            return self._imports(base.body, ours.body, theirs.body, indent)
        return super().changed(base, ours, theirs, indent)

    def twins(self, ours: Statement, theirs: Statement, indent: str) -> Pieces:
        if ours.sort == "imports":
            return self._imports([], ours.body, theirs.body, indent)
        pieces = super().twins(ours, theirs, indent)
        if PYTHON.form(plain.marked(pieces)) not in (
            PYTHON.form(one.text) for one in (ours, theirs)
        ):
            raise Unsure(f"the sides added different versions of `{ours.key or ours.code.strip()}`")
        return pieces

    def _imports(self, base: Block, ours: Block, theirs: Block, indent: str) -> Pieces:
        pieces = plain.by_lines(*map(statements.text_of, (base, ours, theirs)))
        if not plain.conflicts(pieces) and imports.is_merge(
            base, ours, theirs, plain.marked(pieces)
        ):
            return pieces
        self.methods.add("imports")
        imports.refuse_moved_module(base, ours, theirs)
        trial = Python()
        pieces = trial.block(base, ours, theirs, indent)
        if not trial.reasons and imports.is_merge(base, ours, theirs, plain.marked(pieces)):
            return pieces
        merged = statements.flat_python(imports.merge(base, ours, theirs))[:-1]
        return [one.moved_to(indent) for one in merged]

    def code(self, base: Statement, ours: Statement, theirs: Statement, indent: str) -> str:
        codes = [one.code_at(indent) for one in (base, ours, theirs)]
        for one, other in ((ours, theirs), (theirs, ours)):
            if _same_meaning(one, base) or _same_meaning(one, other):
                self.methods.add("one side only reformatted")
                if one.head == base.head and len({code.count("\n") for code in codes}) == 1:
                    with suppress(Unsure):  # no line break moved, so both can be kept
                        return Inline(PYTHON, set()).line(*codes)
                return other.code_at(indent)
        if base.sort == "import":
            merged = statements.flat_python(imports.merge([base], [ours], [theirs]))[:-1]
            if len(merged) != 1:
                raise Unsure("both sides changed the same import")
            return merged[0].code
        return Inline(PYTHON, self.methods).line(*codes)


def _numbers(run: Block) -> set[str]:
    """Those of its constants: two new members of an enumeration cannot share the next one."""
    found = (re.match(r"[A-Z][A-Z\d_]* *= *(\d\w*)\s*(#|$)", one.code) for one in run)
    return {number[1] for number in found if number}


def _only_defines(run: Block, other: Block) -> bool:
    """Whether it only binds names, and none that the other run mentions."""
    mentioned = {token for one in other for token in one.form}
    return all(
        one.sort in (*DEFINITIONS, "#", "imports")
        or (one.key.endswith(" =") and one.key[:-2].rpartition(".")[2] not in mentioned)
        for one in run
    )


def _same_meaning(one: Statement, other: Statement) -> bool:
    if one.head == other.head:
        return True
    comments = [[token for token in own.head if token[:1] == "#"] for own in (one, other)]
    meaning = _meaning(one)
    return comments[0] == comments[1] and bool(meaning) and meaning == _meaning(other)


def _meaning(statement: Statement) -> str:
    """The syntax tree of its logical line; "" if that cannot stand alone."""
    if statement.sort == "docstring":
        return " ".join(statement.head[0].split())
    code = statement.code.removeprefix("@" if statement.sort == "@" else "")
    code = code.removeprefix("el") if statement.sort == "elif" else code
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return ast.dump(ast.parse(code + (" pass" if statement.body else "")))
    return ""
