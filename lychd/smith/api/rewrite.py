"""Make changes in a file with LibCST, which keeps comments, layout, encoding and line ends."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from lychd.smith.api import syntax
from lychd.smith.api.changes import Change, Insert, Raise, Reimport, Rename, Replace
from lychd.smith.api.scopes import Source

_KINDS: dict[type[ast.AST], Any] = {
    ast.Attribute: cst.Attribute,
    ast.Name: cst.Name,
    ast.Constant: cst.SimpleString,
    ast.keyword: cst.Arg,
    ast.alias: cst.ImportAlias | cst.ImportStar,
    ast.Expr: cst.Expr,
}
_STATEMENT = cst.SimpleStatementLine | cst.BaseCompoundStatement


def rewrite(source: Source, repairs: Sequence[Sequence[Change]]) -> tuple[bytes, list[int]]:
    """The new contents, and which of the repairs are in them: each wholly, or not at all."""
    try:
        wrapper = MetadataWrapper(cst.parse_module(source.data), unsafe_skip_copy=True)
        places = _places(wrapper)
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        return source.data, []
    module, wanted, made = wrapper.module, defaultdict(list), []
    lines = re.split(r"\r\n|\r|\n", module.code)
    for number, changes in enumerate(repairs):
        nodes = [_locate(change, places, lines) for change in changes]
        if all(nodes):
            made.append(number)
            for node, change in zip(nodes, changes, strict=True):
                wanted[node].append(change)
    try:
        data = module.visit(_Rewriter(wanted)).bytes
    except (cst.CSTValidationError, cst.ParserSyntaxError, UnicodeEncodeError, RecursionError):
        return source.data, []
    faithful = module.bytes == source.data and syntax.parse(data)
    return (data, made) if faithful else (source.data, [])


def _places(wrapper: MetadataWrapper) -> dict[tuple[int, int], list[tuple[cst.CSTNode, Any]]]:
    found = defaultdict(list)
    for node, span in wrapper.resolve(PositionProvider).items():
        found[span.start.line, span.start.column].append((node, span.end))
    return found


def _locate(
    change: Change, places: dict[tuple[int, int], list[tuple[cst.CSTNode, Any]]], lines: list[str]
) -> cst.CSTNode | None:
    def place(line: int, offset: int) -> tuple[int, int]:  # `ast` counts bytes, LibCST characters
        return line, len(lines[line - 1].encode()[:offset].decode(errors="ignore"))

    node: Any = change.node
    kind = _STATEMENT if isinstance(change, Insert) else _KINDS.get(type(node), cst.FunctionDef)
    for found, end in places.get(place(node.lineno, node.col_offset), ()):
        if isinstance(found, kind) and (
            not isinstance(node, ast.expr)
            or (end.line, end.column) == place(node.end_lineno or 0, node.end_col_offset or 0)
        ):
            return found
    return None


class _Rewriter(cst.CSTTransformer):
    def __init__(self, wanted: dict[Any, list[Change]]) -> None:
        super().__init__()
        self.wanted = wanted
        self.split: set[cst.CSTNode] = set()  # imports that may have become several
        self.orphans: list[cst.Comment] = []  # of what was removed; they go above the statement

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node, changes = updated_node, self.wanted.get(original_node, [])
        if isinstance(node, cst.Import | cst.ImportFrom):
            return self._keeping_comments(node, self._imports(original_node, node))
        if isinstance(node, cst.Call):
            gone = [any(map(_removes, self.wanted.get(arg, ()))) for arg in original_node.args]
            return self._keeping_comments(node, _without(node, "args", gone)) if any(gone) else node
        for change in changes:
            node = _changed(node, change)
        return self._lines(original_node, node, changes) if isinstance(node, _STATEMENT) else node

    def _keeping_comments(self, before: cst.CSTNode, after: Any) -> Any:
        parts = after if isinstance(after, cst.FlattenSentinel) else [after]
        kept = [comment.value for part in parts for comment in _comments(part)]
        self.orphans += [comment for comment in _comments(before) if comment.value not in kept]
        return after

    def _lines(self, original: Any, node: Any, changes: list[Change]) -> Any:
        """A statement, with those that go before and after it."""
        if self.orphans:
            above = [cst.EmptyLine(comment=comment) for comment in self.orphans]
            node, self.orphans = node.with_changes(leading_lines=[*node.leading_lines, *above]), []
        inserts = [one for one in changes if isinstance(one, Insert)]
        before = dict.fromkeys(one.code for one in inserts if not one.after)
        after = dict.fromkeys(one.code for one in inserts if one.after)
        if any(isinstance(one, Rename) and one.alias for one in changes):
            after[f"{original.name.value} = {node.name.value}"] = None
        lines = [node]
        if isinstance(node, cst.SimpleStatementLine) and self.split.issuperset(original.body):
            first, *rest = (
                one.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for one in node.body
            )
            lines = [node.with_changes(body=[first]), *(cst.SimpleStatementLine([r]) for r in rest)]
        lines = [*map(cst.parse_statement, before), *lines, *map(cst.parse_statement, after)]
        return cst.FlattenSentinel(lines) if lines[1:] else lines[0]  # an `elif` must stay one

    def _imports(self, original: Any, node: Any) -> Any:
        star = isinstance(original.names, cst.ImportStar)
        aliases = [original.names] if star else original.names
        wanted: list[Any] = [
            next((_parse(c.code) for c in self.wanted.get(a, ()) if isinstance(c, Reimport)), None)
            for a in aliases
        ]
        if not any(wanted):
            return node
        if star:
            return wanted[0].with_changes(semicolon=node.semicolon)
        if all(wanted) and len({_origin(one) for one in wanted}) == 1:  # the statement moves whole
            if type(wanted[0]) is not type(node):
                names = [one.names[0] for one in wanted]
                return wanted[0].with_changes(names=names, semicolon=node.semicolon)
            if isinstance(node, cst.ImportFrom):
                node = node.with_changes(module=wanted[0].module, relative=wanted[0].relative)
        leaving = [bool(one) and _origin(one) != _origin(node) for one in wanted]
        names = [
            alias.with_changes(name=one.names[0].name, asname=one.names[0].asname)
            if one and not leaves else alias
            for alias, one, leaves in zip(node.names, wanted, leaving, strict=True)
        ]  # fmt: skip
        node = node.with_changes(names=names)
        moved = [one for one, leaves in zip(wanted, leaving, strict=True) if leaves]
        self.split.add(original)
        return cst.FlattenSentinel(
            moved if all(leaving) else [_without(node, "names", leaving), *moved]
        )


def _changed(node: Any, change: Change) -> Any:
    match change, node:
        case Rename(name=name), cst.Attribute():
            return node.with_changes(attr=cst.Name(name))
        case Rename(name=name), cst.Arg() if name:
            return node.with_changes(keyword=cst.Name(name))
        case Rename(name=name), cst.FunctionDef():
            return node.with_changes(name=cst.Name(name))
        case Replace(code=code), cst.SimpleString():
            return node.with_changes(value=f"{node.prefix}{node.quote}{code}{node.quote}")
        case Replace(code=code), _:
            return cst.parse_expression(code).with_changes(lpar=node.lpar, rpar=node.rpar)
        case Raise(), cst.Expr():
            return cst.Raise(node.value, semicolon=node.semicolon)
    return node


def _removes(change: Change) -> bool:
    return isinstance(change, Rename) and not change.name


def _comments(node: cst.CSTNode) -> list[cst.Comment]:
    inner = [comment for child in node.children for comment in _comments(child)]
    return [node] if isinstance(node, cst.Comment) else inner


def _parse(code: str) -> cst.BaseSmallStatement:
    return cst.ensure_type(cst.parse_statement(code), cst.SimpleStatementLine).body[0]


def _origin(node: cst.Import | cst.ImportFrom) -> str:
    if isinstance(node, cst.Import):
        return ""
    return "." * len(node.relative) + (
        cst.Module([]).code_for_node(node.module) if node.module else ""
    )


def _without(node: Any, field: str, gone: list[bool]) -> Any:
    """Drop items of a list in brackets. What closed the list still closes it."""
    items = getattr(node, field)
    kept = [item for item, goes in zip(items, gone, strict=True) if not goes]
    if kept and gone[-1] and "#" not in cst.Module([]).code_for_node(kept[-1]):
        ends = [name for name in ("comma", "whitespace_after_arg") if hasattr(kept[-1], name)]
        kept[-1] = kept[-1].with_changes(**{name: getattr(items[-1], name) for name in ends})
    return node.with_changes(**{field: kept})
