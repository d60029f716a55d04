"""The few changes to source code of which every repair is made."""

import ast
from dataclasses import dataclass


@dataclass(frozen=True)
class Rename:
    """An attribute, a keyword or a method gets another name. A keyword without one is removed."""

    node: ast.AST
    name: str
    alias: bool = False  # a method stays available under its old name


@dataclass(frozen=True)
class Replace:
    node: ast.AST
    code: str


@dataclass(frozen=True)
class Reimport:
    """One name of an import statement is imported by this statement instead."""

    node: ast.AST
    code: str


@dataclass(frozen=True)
class Insert:
    node: ast.AST  # a statement
    code: str
    after: bool


@dataclass(frozen=True)
class Raise:
    node: ast.AST  # a call that stands as a statement


Change = Rename | Replace | Reimport | Insert | Raise


@dataclass(frozen=True)
class Repair:
    changes: list[Change]
    method: str
    evidence: str
