"""How to write a successor's name where the old one stood, without capturing any other name."""

import ast
import builtins

from lychd.smith.api import successors, syntax
from lychd.smith.api.changes import Change, Insert, Reimport, Rename, Replace
from lychd.smith.api.comparison import Comparison
from lychd.smith.api.modules import Module
from lychd.smith.api.scopes import Source
from lychd.smith.api.successors import Successor
from lychd.smith.api.syntax import Def
from lychd.smith.api.things import MISSING, VALUE
from lychd.smith.api.uses import Failure


def spell(both: Comparison, failure: Failure, heir: Successor) -> list[Change]:
    """No changes if it cannot be done safely."""
    node, member = failure.node, successors.is_member(failure)
    same_owner = member or (isinstance(failure.now, Module) and failure.now.name == heir.module)
    if heir.tail:
        return [] if isinstance(node, ast.Constant) else _with_tail(both, failure, heir)
    if isinstance(node, ast.alias):
        return _import(both, failure, node, heir)
    if isinstance(node, Def):
        return _override(both, failure, heir)
    if isinstance(node, ast.Constant):
        text = syntax.string(node)
        if not f"{text}.".startswith(f"{failure.name}."):
            return [Replace(node, heir.name)] if same_owner else []
        bound = both.old.find(failure.was, failure.member) or []
        if not same_owner and any(one.imported and one.imported[1] for one in bound):
            return []  # it patched a name where it was used: its definition is another matter
        path = f"{failure.name.rpartition('.')[0]}.{heir.name}" if member else heir.path
        return [Replace(node, path + text.removeprefix(failure.name))]
    if isinstance(node, ast.Attribute):
        owner = both.new.evaluate(node.value, failure.scope)
        if owner != failure.now or (member and _is_captured(both, failure, heir)):
            return []
        if same_owner and not _needs_import(failure, heir):
            return [Rename(node, heir.name)]
        if not syntax.dotted(node):
            return []
    return _by_import(both, failure, heir)


def _needs_import(failure: Failure, heir: Successor) -> bool:
    """A submodule is an attribute of its package only once something has imported it."""
    imports = (node for node, _ in failure.scope.source.nodes if isinstance(node, ast.Import))
    follows = any(alias.name == failure.name for node in imports for alias in node.names)
    return isinstance(heir.thing, Module) and not follows


def _is_captured(both: Comparison, failure: Failure, heir: Successor) -> bool:
    """Whether the folder's own class has that name for something else."""
    found = both.new.find(failure.now, heir.name) or []
    own = both.only is None and any(one.scope.source in both.sources.values() for one in found)
    return own and not both.old.find(failure.was, heir.name)


def _override(both: Comparison, failure: Failure, heir: Successor) -> list[Change]:
    bound = failure.scope.bindings.get(failure.member, [])
    has_setter = f"@{failure.member}.".encode() in failure.scope.source.data
    if len(bound) != 1 or has_setter or heir.name in failure.scope.fields:
        return []
    used = any(
        syntax.string(node) == failure.member
        or (isinstance(node, ast.Name) and node.id == failure.member and scope is failure.scope)
        or (
            isinstance(node, ast.Attribute)
            and node.attr == failure.member
            and both.new.evaluate(node, scope) is not MISSING
        )
        for source in both.sources.values()
        for node, scope in source.nodes
    )
    return [Rename(failure.node, heir.name, alias=used)]


def _statement(source: Source, module: str, name: str, local: str, relative: bool = False) -> str:
    if relative:
        package = source.absolute(None, 1).split(".")
        for level in range(1, len(package) + 1):
            base = ".".join(package[: len(package) - level + 1])
            if f"{module}.".startswith(f"{base}."):
                module = "." * level + module[len(base) + 1 :]
                break
    renaming = "" if local == name else f" as {local}"
    return (f"from {module} " if module else "") + f"import {name}{renaming}"


def _import(both: Comparison, failure: Failure, alias: ast.alias, heir: Successor) -> list[Change]:
    """The local name stays as it is: whatever uses it, or imports it from here, still works."""
    source = failure.scope.source
    statement = source.parents[alias]
    if heir.module == source.name:
        return []
    if isinstance(statement, ast.ImportFrom):
        module, name = (heir.path, "*") if alias.name == "*" else (heir.module, heir.name)
        local = alias.asname or alias.name
        return [Reimport(alias, _statement(source, module, name, local, statement.level > 0))]
    if alias.asname or "." not in alias.name:
        return [Reimport(alias, _statement(source, "", heir.path, alias.asname or alias.name))]
    same_top = heir.path.partition(".")[0] == alias.name.partition(".")[0]
    return [Reimport(alias, f"import {heir.path}")] if same_top else []


def _by_import(both: Comparison, failure: Failure, heir: Successor) -> list[Change]:
    node, scope, source = failure.node, failure.scope, failure.scope.source
    there = both.new.lookup(heir.name, scope) or []
    if heir.module == "builtins" and not there:
        return [Replace(node, heir.name)]
    wanted = (heir.module, heir.name) if heir.module else (heir.name, "")
    for one in there if len(there) == 1 else ():
        defined_here = heir.module == source.name and not one.scope.parent
        is_ready = scope is not one.scope or getattr(one.node, "lineno", 0) < node.lineno
        same = one.imported == wanted or both.new.value([one]) == heir.thing is not VALUE
        imported = one.imported and same and one.node in getattr(one.scope.node, "body", ())
        if defined_here or (imported and is_ready):
            return [Replace(node, heir.name)]
    if heir.module == source.name:
        return []
    is_unbound = isinstance(node, ast.Name) and node.id == heir.name  # which is the break
    if not (free := heir.name if is_unbound else _free_name(both, failure, heir)):
        return []
    code = _statement(source, heir.module, heir.name, free)
    return [Replace(node, free), _insertion(both, failure, code)]


def _free_name(both: Comparison, failure: Failure, heir: Successor) -> str:
    scope, source = failure.scope, failure.scope.source
    taken = {*dir(builtins), *(name for _, s in source.nodes for name in s.bindings)}
    taken |= {one.id for one, _ in source.nodes if isinstance(one, ast.Name)}
    choices = [heir.name, heir.path.replace(".", "_")]
    return next((n for n in choices if n not in taken and both.new.lookup(n, scope) == []), "")


def _with_tail(both: Comparison, failure: Failure, heir: Successor) -> list[Change]:
    node, source = failure.node, failure.scope.source
    if isinstance(node, ast.Name | ast.Attribute) and syntax.dotted(node):
        return [
            Replace(node, one.code + heir.tail) if isinstance(one, Replace) else one
            for one in _by_import(both, failure, heir)
        ]
    statement = source.parents[node]
    if not (isinstance(node, ast.alias) and isinstance(statement, ast.ImportFrom)):
        return []
    if not (free := _free_name(both, failure, heir)):
        return []
    return [
        Reimport(node, _statement(source, heir.module, heir.name, free)),
        Insert(statement, f"{node.asname or node.name} = {free}{heir.tail}", after=True),
    ]


def _insertion(both: Comparison, failure: Failure, code: str) -> Insert:
    """Beside the import that the use went through; failing that, just before the use."""
    root = syntax.dotted(failure.node).partition(".")[0]
    for one in (both.old.lookup(root, failure.scope) or [])[:1]:
        plain = one.scope.source is failure.scope.source and one.node in getattr(
            one.scope.node, "body", ()
        )
        if (
            plain
            and isinstance(one.node, syntax.Import)
            and both.covers(failure.file, one.node.lineno)
        ):
            return Insert(one.node, code, after=True)
    return next(
        Insert(child, code, after=False)
        for child, parent in failure.scope.source.lineage(failure.node)
        if isinstance(parent, Def | ast.Module) and child in parent.body
    )
