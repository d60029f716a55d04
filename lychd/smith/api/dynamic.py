"""Code that makes names at run time: see through it, or admit that anything may be there."""

import ast
import re
from functools import lru_cache

from lychd.smith.api import syntax
from lychd.smith.api.scopes import Binding, Scope, Source
from lychd.smith.api.syntax import Def, dotted, last_name

_SUSPECT = re.compile(rb"globals\(|locals\(|vars\(|exec\(|modules\b|__name__[,)]|global_enum")
_IMPORT_TRICKS = re.compile(
    rb"modules\[.{1,200}\] *=[^=]|modules\.(update|setdefault)|meta_path|__path__ *(=|\+=|\.)"
)
_MIRRORS = re.compile(rb"modules\[.{1,200}\] *= *sys\.modules\[")
_READS = {"get", "items", "keys", "values", "copy"}
_INSTALLS = re.compile("deprecat|lazy|install|export|alias|moved|_convert", re.I)


def makes_modules(data: bytes | None) -> bool:
    return data is None or bool(_IMPORT_TRICKS.search(data))


def mirrors(data: bytes | None, package: str) -> bool:
    """Whether a module offers an installed package beneath its own name."""
    named = rf"""['"]{re.escape(package)}['"]""".encode()
    return bool(data and _MIRRORS.search(data) and re.search(named, data))


@lru_cache(maxsize=64)
def makes_names(source: Source) -> bool:
    """Whether a module lets its own namespace be written to."""
    if not _SUSPECT.search(source.data):
        return False
    for node, scope in source.nodes:
        match node:
            case ast.Call(func=ast.Name(id="globals" | "locals" | "vars" as name), args=[]):
                if (name == "globals" or not scope.parent) and not _only_read(node, source):
                    return True
            case ast.Call(func=ast.Name(id="exec")) if not scope.parent:
                return True
            case ast.Subscript(value=table, slice=key) if last_name(table) == "modules":
                if dotted(key) == "__name__" or syntax.string(key) == source.name:
                    return True
            case ast.Call() if not scope.parent and _INSTALLS.search(last_name(node)):
                if "__name__" in map(dotted, node.args):
                    return True
            case ast.ClassDef() if "global_enum" in map(last_name, node.decorator_list):
                return True
    return False


def _only_read(namespace: ast.Call, source: Source) -> bool:
    match source.parents[namespace]:
        case ast.Attribute(attr=name):
            return name in _READS
        case ast.Subscript(ctx=ast.Load()) | ast.Compare() | ast.comprehension() | ast.For():
            return True
        case ast.Call(func=ast.Name(id=name), args=[_]):
            match source.scope.bindings.get(name):
                case [Binding(node=ast.FunctionDef() as taker)]:
                    return not any(syntax.reads(taker, one.arg) for one in syntax.parameters(taker))
            return name in ("list", "sorted", "set", "dict")
    return False


def served(source: Source, name: str) -> list[Binding] | None:
    """What a module's `__getattr__` gives for a name: nothing, something, or None if unknown."""
    hook = source.scope.bindings["__getattr__"][-1].node
    if not isinstance(hook, ast.FunctionDef) or not (given := syntax.parameters(hook)):
        return None
    asked, scope, plain = given[0].arg, source.scope.child(hook), True
    pending = list(hook.body)
    match syntax.work(pending):
        case [
            ast.If(ast.Compare(_, [ast.NotEq() | ast.NotIn()]) as test, [*_, ast.Raise()]),
            *rest,
        ]:
            if (keys := _keys(test, asked, scope)) is not None:
                if entry := keys.get(name):
                    return [_entry(entry, scope)]
                is_plain = len(keys) == len(rest) == 1 and isinstance(rest[0], ast.Return)
                branch = ast.copy_location(ast.If(test, hook.body, []), hook)
                value = getattr(rest[0], "value", None) if is_plain else None
                return [Binding(branch, scope, value=value)] if name in keys else []
    for statement in pending:
        if isinstance(statement, ast.If) and _is_positive(statement.test):
            if (keys := _keys(statement.test, asked, scope)) is None:
                plain = plain and not syntax.work([statement])
                continue
            if name in keys:
                if entry := keys[name]:
                    return [_entry(entry, scope)]
                branch = ast.copy_location(ast.If(statement.test, statement.body, []), statement)
                last = statement.body[-1]
                if isinstance(last, ast.Raise):
                    return [] if last_name(last.exc) in ("AttributeError", "ImportError") else None
                value = last.value if isinstance(last, ast.Return) else None
                return [Binding(branch, scope, value=value)]
            pending += statement.orelse
        elif isinstance(statement, ast.Assign) and isinstance(statement.value, ast.JoinedStr):
            continue  # the message of the error
        elif not isinstance(statement, ast.Raise) and syntax.work([statement]):
            plain = False
    return [] if plain and any(isinstance(one, ast.Raise) for one in pending) else None


def _is_positive(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq | ast.In)


def _keys(test: ast.expr, asked: str, scope: Scope) -> dict[str, ast.expr | None] | None:
    """The names with which `asked` is compared, and their table entries; None if unknown."""
    match test:
        case ast.Compare(ast.Name(id=name), [_], [table]) if name == asked:
            if isinstance(table, ast.Name):
                bound = scope.holder(table.id).bindings.get(table.id, [])
                changed = re.search(rf"{table.id}(\.(update|add|app|ext|setd)|\[.*\] *=)".encode(),
                                    scope.source.data)  # fmt: skip
                table = bound[0].value if len(bound) == 1 and bound[0].value else table
                if changed:
                    return None
            keys: dict[str, ast.expr | None]
            if isinstance(table, ast.Dict):
                keys = dict(zip(map(syntax.string, table.keys), table.values, strict=True))
            else:
                keys = dict.fromkeys(map(syntax.string, getattr(table, "elts", [table])))
            return None if "" in keys else keys
    return None


def _entry(entry: ast.expr, scope: Scope) -> Binding:
    """A table may hold the thing itself, alone or beside the words of its warning."""
    parts = entry.elts if isinstance(entry, ast.Tuple) else [entry]
    named = [one for one in parts if dotted(one) and "Warning" not in dotted(one)]
    return Binding(entry, scope, value=named[0] if len(named) == 1 else None)


def listed(source: Source, name: str) -> list[Binding]:
    """Where a module whose names cannot be told has this one as a string, as in a lazy table."""
    for node, scope in source.nodes if name.encode() in source.data else ():
        if syntax.string(node) == name:
            holder = source.parents[node]
            if isinstance(holder, ast.Dict) and node in holder.keys:
                return [_entry(holder.values[holder.keys.index(node)], scope)]
            if isinstance(holder, ast.Compare):
                holder = source.parents[holder]
            return [Binding(holder, scope)]
    return []


def makes_attributes(body: ast.AST) -> bool:
    """Whether a class gives itself, or its instances, attributes that its text does not show."""
    for node in ast.walk(body):
        if isinstance(node, Def) and node.name in ("__getattr__", "__getattribute__"):
            return True
        match node:
            case ast.Call(func=ast.Name(id="setattr"), args=[_, key, _]) if not syntax.string(key):
                return True
            case ast.Name(id="__getattr__" | "vars" | "locals") | ast.Attribute(attr="__setattr__"):
                return True
            case ast.Attribute(attr="__dict__" | "__class__", ctx=ast.Store()):
                return True
            case ast.Attribute(ast.Attribute(attr="__dict__"), "update" | "setdefault"):
                return True
            case ast.Subscript(value=ast.Attribute(attr="__dict__"), ctx=ast.Store()):
                return True
    return False
