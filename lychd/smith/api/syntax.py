"""Small questions about syntax trees."""

import ast
import gc
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

Def = ast.FunctionDef | ast.AsyncFunctionDef
Import = ast.Import | ast.ImportFrom


@contextmanager
def uncollected() -> Iterator[None]:
    """Syntax trees are needed to the end, so scanning them for garbage only costs time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def parse(data: bytes | str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(data)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def dotted(node: ast.AST | None) -> str:
    """`a.b.c`, or nothing if the node is not such a chain."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST | None) -> str:
    """`c`, for `a.b.c`, `a.b.c(...)` and `a.b.c[...]`."""
    match node:
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return last_name(inner)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return ""


def string(node: ast.AST | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def strings(node: ast.AST) -> list[str]:
    return [text for inner in ast.walk(node) if (text := string(inner))]


def reads(node: ast.AST, name: str) -> bool:
    return any(
        isinstance(inner, ast.Name) and inner.id == name and isinstance(inner.ctx, ast.Load)
        for inner in ast.walk(node)
    )


def mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def is_warning(node: ast.AST) -> bool:
    call = node.value if isinstance(node, ast.Expr) else node
    return isinstance(call, ast.Call) and bool(re.search("warn|deprecat", last_name(call), re.I))


def work(body: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that do more than document, import or warn."""
    return [
        statement
        for statement in body
        if not isinstance(statement, Import | ast.Pass | ast.Delete)
        and not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        and not is_warning(statement)
        and not (isinstance(statement, ast.If) and not work(statement.body + statement.orelse))
    ]


def statements(node: ast.AST, *, nested: bool = False) -> Iterator[ast.AST]:
    """Those below a node, in order; `nested` adds those within functions and classes."""
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        block = getattr(node, field, None)
        for statement in block if isinstance(block, list) else ():
            yield statement
            if nested or not isinstance(statement, Def | ast.ClassDef):
                yield from statements(statement, nested=nested)


def parameters(node: Def | ast.Lambda) -> list[ast.arg]:
    given = node.args
    every = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    return [one for one in every if one]


def docstring(node: ast.AST) -> str:
    has_one = isinstance(node, Def | ast.ClassDef | ast.Module)
    return (has_one and ast.get_docstring(node)) or ""  # type: ignore[arg-type]
