"""Tell the failures that the code is ready for from those that stop it."""

import ast
import re
from collections.abc import Iterator, Sequence

from lychd.smith.api import syntax
from lychd.smith.api.comparison import Comparison
from lychd.smith.api.modules import Module
from lychd.smith.api.scopes import Binding, Scope, Source
from lychd.smith.api.syntax import Def, dotted, last_name
from lychd.smith.api.things import Class, Instance
from lychd.smith.api.uses import Failure
from lychd.smith.api.world import World

_IMPORTING = {"ImportError", "ModuleNotFoundError"}
_PROBING = {*_IMPORTING, "AttributeError", "TypeError", "NameError"}
_RAISED = {
    "import": _IMPORTING,
    "attribute": {"AttributeError"},
    "name": {"NameError"},
    "string": {*_IMPORTING, "AttributeError"},
    "call": {"TypeError"},
    "override": set(),
}
_ABOUT_VERSIONS = re.compile(
    r"(?<![a-z])version|TYPE_CHECKING|^(find_spec|signature|platform|PY\d+)$", re.I
)
_EXPECTING = ("suppress", "raises", "assertRaises")
_LEAVES = ast.Return | ast.Raise | ast.Continue | ast.Break


class Guards:
    """Judges one failure, given all those of its file."""

    def __init__(self, both: Comparison, failure: Failure, others: Sequence[Failure]) -> None:
        self.both, self.failure, self.others = both, failure, others

    def hold(self) -> bool:
        node, scope = self.failure.node, self.failure.scope
        if self._guarded(node, scope):
            # `except ImportError: pass` may only put the error off until the name is used.
            bound = node.asname or node.name if isinstance(node, ast.alias) else ""
            is_only = len(scope.bindings.get(bound, ())) == 1
            return not (is_only and bound in self.both.new.finder.env.unbound)
        # Code for the old version only is often set apart, and entered under a guard.
        entries = [[*self._references(scope)], [*self._imports(scope.source)]]
        return any(found and all(self._guarded(*one, True) for one in found) for found in entries)

    def _references(self, scope: Scope) -> Iterator[tuple[ast.AST, Scope]]:
        name = getattr(scope.node, "name", None)
        for node, where in scope.source.nodes if name else ():
            if isinstance(node, ast.Name | ast.Attribute) and last_name(node) == name:
                yield node, where

    def _imports(self, module: Source) -> Iterator[tuple[ast.AST, Scope]]:
        last = module.name.rpartition(".")[2].encode()
        for source in self.both.sources.values():
            for node, scope in source.nodes if source is not module and last in source.data else ():
                if isinstance(node, syntax.Import):
                    base = ""
                    if isinstance(node, ast.ImportFrom):
                        base = source.absolute(node.module, node.level) + "."
                    if any(f"{base}{a.name}.".startswith(f"{module.name}.") for a in node.names):
                        yield node, scope

    def _guarded(self, node: ast.AST, scope: Scope, entry: bool = False) -> bool:
        source, deferred = scope.source, False
        for child, parent in source.lineage(node):
            if self._after_a_way_out(child, parent, scope) or _is_unevaluated(child, parent, scope):
                return True
            match parent:
                case ast.Try() if self._tried(child, parent, deferred, entry):
                    return True
                case ast.With() if child in parent.body and not deferred:
                    calls = (item.context_expr for item in parent.items)
                    if any(last_name(call) in _EXPECTING and self._catches(call) for call in calls):
                        return True
                case ast.If() | ast.IfExp() if child is not parent.test:
                    sides = [
                        s if isinstance(s, list) else [s] for s in (parent.body, parent.orelse)
                    ]
                    if last_name(parent.test) == "TYPE_CHECKING":
                        if child in sides[0]:
                            return True
                    elif self._asks(parent.test, scope) and not all(map(self._fails, sides)):
                        return True
                case ast.Match(subject=asked) if child is not asked and self._asks(asked, scope):
                    return True
                case ast.Module(body=body):
                    marks = [one.node for one in source.scope.bindings.get("pytestmark", ())]
                    if any(self._asks(one, scope) for one in marks if one in body):
                        return True
                case ast.BoolOp(values=values):
                    if any(self._asks(one, scope) for one in values if _before(one, child)):
                        return True
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    skips = [one for one in parent.decorator_list if "skip" in last_name(one)]
                    if any(self._asks(one, scope) for one in skips):
                        return True
                    deferred |= isinstance(parent, Def) and child in parent.body
        return False

    def _after_a_way_out(self, child: ast.AST, parent: ast.AST, scope: Scope) -> bool:
        """Whether `if the version is new: return` comes first, and that branch works."""
        for block in (getattr(parent, field, None) for field in ("body", "orelse")):
            for one in block if isinstance(block, list) and child in block else ():
                if one is child:
                    break
                if isinstance(one, ast.If | ast.Try) and _leaves(one.body[-1]):
                    if isinstance(one, ast.If):
                        asks = self._asks(one.test, scope)
                    else:
                        asks = any(h.type and self._catches(h.type, _PROBING) for h in one.handlers)
                    if asks and not self._fails(one.body):
                        return True
        return False

    def _tried(self, child: ast.AST, attempt: ast.Try, deferred: bool, entry: bool) -> bool:
        expected = {name for names in _RAISED.values() for name in names}
        if child in attempt.body:
            if deferred:  # a function that is defined here runs elsewhere, if the imports worked
                return self._fails([one for one in attempt.body if one is not child])
            ready = [h for h in attempt.handlers if self._handles(h, expected if entry else None)]
            return any(not self._fails(handler.body) for handler in ready)
        if isinstance(child, ast.ExceptHandler):  # a fallback, reached only if the attempt fails
            imports = any(isinstance(one, syntax.Import) for one in attempt.body)
            is_fallback = imports or (child.type and self._catches(child.type, _PROBING))
            return bool(is_fallback) and not self._fails(attempt.body)
        return child in attempt.orelse and self._fails(attempt.body)

    def _handles(self, handler: ast.ExceptHandler, errors: set[str] | None) -> bool:
        if handler.type and last_name(handler.type) not in ("Exception", "BaseException"):
            return self._catches(handler.type, errors)
        # To catch everything and report it is no way of doing without.
        reports = {"exception", "error", "print_exc"} & set(map(last_name, ast.walk(handler)))
        stands_in = any(isinstance(one, ast.Assign | syntax.Import) for one in handler.body)
        return not (handler.name or reports) or (stands_in and self.failure.kind == "import")

    def _catches(self, node: ast.AST, errors: set[str] | None = None) -> bool:
        wanted = {*(errors or _RAISED[self.failure.kind]), "Exception"}
        return bool(wanted & set(map(last_name, ast.walk(node))))

    def _fails(self, branch: Sequence[ast.AST]) -> bool:
        within = {node for statement in branch for node in ast.walk(statement)}
        gives_up = bool(branch) and isinstance(branch[-1], ast.Raise)
        return gives_up or any(other.node in within for other in self.others)

    def _asks(self, test: ast.AST, scope: Scope, depth: int = 3) -> bool:
        """Whether a condition is about which version, or which API, is there."""
        for node in ast.walk(test):
            match node:
                case ast.Call(ast.Name(id="hasattr" | "getattr" | "isinstance" | "dir"), [_, *_]):
                    if self._probes(node, scope):
                        return True
                case ast.Compare(comparators=[ast.Tuple(elts=[ast.Constant(value=int()), *_])]):
                    return True
                case ast.Compare(ast.Constant(value=name), [ast.In() | ast.NotIn()], [table]):
                    if name == self.failure.member and last_name(table) in ("__dict__", "vars"):
                        return True
                case ast.Name() | ast.Attribute():
                    if _ABOUT_VERSIONS.search(last_name(node)) or self._differs(node, scope):
                        return True
                    bound = self._bound(node, scope, self.both.new) if dotted(node) else []
                    if depth and self._is_flag(bound, depth):
                        return True
        return False

    def _probes(self, call: ast.Call, scope: Scope) -> bool:
        old, new, names = self.both.old, self.both.new, syntax.strings(call)
        was, now = (world.evaluate(call.args[0], scope) for world in (old, new))
        if last_name(call) == "isinstance":
            return isinstance(now, Instance) and now == self.failure.now
        changed = (bool(old.find(was, name)) != bool(new.find(now, name)) for name in names)
        return isinstance(now, Module | Class) or self.failure.member in names or any(changed)

    def _differs(self, node: ast.Name | ast.Attribute, scope: Scope) -> bool:
        """Whether this is a constant that tells the two versions apart."""
        match [self._bound(node, scope, world) for world in (self.both.old, self.both.new)]:
            case [Binding(value=ast.Constant() as was)], [Binding(value=ast.Constant() as now)]:
                return was.value != now.value
        return False

    def _bound(self, node: ast.Name | ast.Attribute, scope: Scope, world: World) -> list[Binding]:
        if isinstance(node, ast.Name):
            found = world.lookup(node.id, scope) or []
        else:
            found = world.find(world.evaluate(node.value, scope), node.attr) or []
        if len(found) == 1 and (origin := found[0].imported) and origin[1]:
            return world.find(world.module(origin[0]), origin[1]) or []
        return found

    def _is_flag(self, bindings: list[Binding], depth: int) -> bool:
        """Whether a name holds the answer to such a question."""
        if any(isinstance(one.node, ast.arg) for one in bindings):
            return False  # the caller's data, whatever is done to it later
        for one in bindings:
            if one.scope.source not in self.both.sources.values() and not one.value:
                continue
            answers = [one.value] if one.value else []
            if (
                isinstance(one.node, ast.FunctionDef)
                and len(work := syntax.work(one.node.body)) == 1
            ):
                answers += [n.value for n in work if isinstance(n, ast.Return) and n.value]
            above = one.scope.source.parents.get(one.node) if len(bindings) > 1 else None
            if isinstance(above, ast.If):
                answers.append(above.test)
            if isinstance(above, ast.ExceptHandler | ast.Try) and not one.scope.parent:
                return True
            if isinstance(above, ast.ExceptHandler) and last_name(above.type) in _IMPORTING:
                return True
            if any(self._asks(answer, one.scope, depth - 1) for answer in answers):
                return True
        return False


def _leaves(statement: ast.stmt) -> bool:
    called = last_name(statement.value) if isinstance(statement, ast.Expr) else ""
    return isinstance(statement, _LEAVES) or called in ("skip", "skipTest")


def _before(one: ast.expr | ast.stmt, other: ast.AST) -> bool:
    return (one.lineno, one.col_offset) < (
        getattr(other, "lineno", 0),
        getattr(other, "col_offset", 0),
    )


def _is_unevaluated(child: ast.AST, parent: ast.AST, scope: Scope) -> bool:
    if child not in (getattr(parent, "annotation", None), getattr(parent, "returns", None)):
        return False
    future = scope.source.scope.bindings.get("annotations", [])
    is_local = isinstance(parent, ast.AnnAssign) and isinstance(scope.node, Def)
    return is_local or any(one.imported == ("__future__", "annotations") for one in future)
