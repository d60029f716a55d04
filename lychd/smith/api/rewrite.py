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

DEPTH_LIMIT = 100  # LibCST's parser recurses on the machine's stack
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
    if any(len([*source.lineage(node)]) > DEPTH_LIMIT for node in source.parents):
        return source.data, []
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
    except (cst.CSTValidationError, cst.ParserSyntaxError, UnicodeEncodeError):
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
        self.split: set[cst.CSTNode] = set()  # imports that became several

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node, before, after = updated_node, {}, {}
        if isinstance(node, cst.Call):
            gone = [
                any(isinstance(one, Rename) and not one.name for one in self.wanted.get(arg, ()))
                for arg in original_node.args
            ]
            node = _without(node, "args", gone)
        elif isinstance(node, cst.Import | cst.ImportFrom):
            return self._imports(original_node, node)
        for change in self.wanted.get(original_node, ()):
            match change:
                case Rename(name=name) if name:
                    field = {cst.Attribute: "attr", cst.Arg: "keyword"}.get(type(node), "name")
                    if change.alias:
                        after[f"{node.name.value} = {name}"] = True
                    node = node.with_changes(**{field: cst.Name(name)})
                case Replace(code=code) if isinstance(node, cst.SimpleString):
                    node = node.with_changes(value=f"{node.prefix}{node.quote}{code}{node.quote}")
                case Replace(code=code):
                    node = cst.Name(code, lpar=node.lpar, rpar=node.rpar)
                case Raise():
                    node = cst.Raise(node.value, semicolon=node.semicolon)
                case Insert(code=code):
                    (after if change.after else before)[code] = True
        lines = [node]
        if len(original_node.body if isinstance(node, cst.SimpleStatementLine) else ()) == 1:
            if original_node.body[0] in self.split:
                first, *rest = node.body
                lines = [
                    node.with_changes(body=[first]),
                    *(cst.SimpleStatementLine([r]) for r in rest),
                ]
        lines = [*map(cst.parse_statement, before), *lines, *map(cst.parse_statement, after)]
        return cst.FlattenSentinel(lines) if len(lines) > 1 else node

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
