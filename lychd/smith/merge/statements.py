"""A file as a tree of statements that keeps every character."""

import ast
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby
from keyword import iskeyword

from lychd.smith.merge.align import Form, Item
from lychd.smith.merge.tokens import PYTHON, Lexer, is_string

DEFINITIONS = ("def", "class")
CLAUSES = ("else", "elif", "except", "finally")
_ACTION = 3  # the rank of a statement that names nothing


@dataclass(eq=False)
class Statement(Item):
    """One logical line or comment with what it owns; or, with no code, a run of imports."""

    lead: str  # blank lines before it
    indent: str
    code: str
    head: Form  # the form of `code`
    key: str = ""
    sort: str = ""
    unique: bool = False
    rank: int = 0
    decorators: list["Statement"] = field(default_factory=list)
    body: list["Statement"] = field(default_factory=list)

    @cached_property
    def form(self) -> Form:  # type: ignore[override]
        before, after = ([one.form for one in part] for part in (self.decorators, self.body))
        return (*chain(*before), *self.head, *chain(*after), *(["\n"] if self.body else []))

    @cached_property
    def text(self) -> str:
        return self.lead + text_of(self.decorators) + self.indent + self.code + text_of(self.body)

    @property
    def continues(self) -> bool:
        return self.sort in CLAUSES

    @property
    def is_step(self) -> bool:
        return self.rank == _ACTION

    def wraps(self, old: Item) -> bool:
        return any(inner.form == old.form or inner.wraps(old) for inner in self.body)

    def moved_to(self, indent: str) -> str:
        """The text at another depth. Lines inside strings stay, unless they document."""
        if indent == self.indent:
            return self.text
        before, after = (
            "".join(one.moved_to(indent + one.indent[len(self.indent) :]) for one in part)
            for part in (self.decorators, self.body)
        )
        return self.lead + before + indent + self.code_at(indent) + after

    def code_at(self, indent: str) -> str:
        def shift(found: re.Match[str]) -> str:
            if found[0][0] != "\n" and self.sort != "docstring":
                return found[0]
            return re.sub(rf"\n{self.indent}(?=[^\r\n])", lambda _: "\n" + indent, found[0])

        if indent == self.indent:
            return self.code
        return re.sub(rf"(?s){PYTHON.strings.pattern}|\n[ \t]*[^\s'\"#]?", shift, self.code)


def text_of(statements: Sequence[Statement]) -> str:
    return "".join(statement.text for statement in statements)


def flat(logical_lines: list[str], lexer: Lexer) -> list[Statement]:
    """One statement to a line, blank lines going with the next. The last is always empty."""
    found, lead = [], ""
    for line in logical_lines:
        if line.isspace():
            lead += line
            continue
        code = line.lstrip(" \t")
        head = lexer.form(code) or ("",)
        sort = "#" if code[0] == "#" else ""
        found.append(Statement(lead, line[: -len(code)], code, head, sort=sort))
        lead = ""
    return [*found, Statement(lead, "", "", (), key="the end", sort="end", unique=True)]


def python(text: str) -> list[Statement]:
    top: list[Statement] = []
    blocks: list[tuple[int, list[Statement]]] = [(0, top)]
    comments: list[Statement] = []
    for statement in flat_python(text):
        if statement.sort == "#":
            comments.append(statement)
            continue
        depth = len(statement.indent.expandtabs())
        if depth > blocks[-1][0] and blocks[-1][1]:
            blocks.append((depth, blocks[-1][1][-1].body))
        while depth < blocks[-1][0]:
            inner, block = blocks.pop()
            while comments and len(comments[0].indent.expandtabs()) >= inner:
                block.append(comments.pop(0))
        blocks[-1][1].extend([*comments, statement])
        comments = []
    return _tidied(top)


def _tidied(block: list[Statement]) -> list[Statement]:
    """With decorators given to their definitions and imports gathered in runs."""
    found: list[Statement] = []
    marks: list[Statement] = []
    for statement in block:
        statement.body = statement.body and _tidied(statement.body)
        if statement.sort == "import" and statement.body:
            statement.sort = ""  # a stray indent follows it
        if statement.sort == "@" or (marks and statement.sort == "#"):
            marks.append(statement)
            continue
        if marks:
            marks[-1].code += statement.lead
            statement.decorators, statement.lead, marks[0].lead = marks, marks[0].lead, ""
            if marks[0].key.startswith(f"@{statement.key}."):  # as in `@x.setter`
                statement.key = marks[0].key
            marks = []
        found.append(statement)
    return _gathered(found + marks)


def _classify(statement: Statement) -> None:
    head = statement.head[statement.head[0] == "async" :] or ("",)
    first = head[0]
    if first in DEFINITIONS and len(head) > 1:
        statement.sort, statement.key, statement.unique = first, head[1], True
    elif first in ("import", "from") and _is_import(statement):
        statement.sort = "import"
        statement.key = "".join(head[: head.index("import") or 2])
    elif first == "@":
        statement.sort, statement.key = "@", statement.code.partition("(")[0].strip()
    elif [token for token in head if token[:1] != "#"][-1:] == [":"] or first in CLAUSES:
        statement.sort = first if first in CLAUSES else f"{first}:"
    elif is_string(first) and len(head) == 1:
        statement.sort = statement.key = "docstring"
    elif not iskeyword(first) and (found := re.match(r"([\w.]+) *(:|=(?!=))", statement.code)):
        statement.key = f"{found[1]} ="
    statement.rank = 0 if statement.sort == "docstring" else 2 if statement.key else _ACTION


def _is_import(statement: Statement) -> bool:
    """The rules for imports take them apart, so they get only those that are well formed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(statement.code.encode(errors="replace"))
    except (SyntaxError, ValueError):
        return False
    return statement.head.count("import") == 1 and ";" not in statement.head


def _gathered(block: list[Statement]) -> list[Statement]:
    code = [at for at, statement in enumerate(block) if statement.sort != "#"]
    runs = groupby(code, lambda at: block[at].sort == "import")
    for places in reversed([list(run) for imports, run in runs if imports]):
        body = block[places[0] : places[-1] + 1]
        block[places[0] : places[-1] + 1] = [
            Imports("", body[0].indent, "", (), key="imports", sort="imports", rank=1, body=body)
        ]
    return block


class Imports(Statement):
    @cached_property
    def text(self) -> str:
        return text_of(self.body)

    def moved_to(self, indent: str) -> str:
        return "".join(one.moved_to(indent + one.indent[len(self.indent) :]) for one in self.body)


def flat_python(text: str) -> list[Statement]:
    found = flat(PYTHON.logical_lines(text), PYTHON)
    for statement in found:
        if not statement.sort:
            _classify(statement)
    return found
