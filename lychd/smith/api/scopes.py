"""Which names a module, class or function binds, and to what. The same in any environment."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from lychd.smith.api import syntax
from lychd.smith.api.syntax import Def

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Scoped = Def | ast.ClassDef | ast.Lambda | Comprehension


@dataclass(frozen=True, eq=False)
class Binding:
    node: ast.AST
    scope: "Scope"  # in which its expressions are evaluated
    imported: tuple[str, str] | None = None  # a module, and a name in it or ""
    value: ast.expr | None = None
    annotation: ast.expr | None = None


class Source:
    """One module's code."""

    def __init__(self, name: str, is_package: bool, data: bytes, tree: ast.Module) -> None:
        self.name, self.is_package, self.data, self.tree = name, is_package, data, tree
        self.scope = Scope(tree, None, self)

    def absolute(self, module: str | None, level: int) -> str:
        parts = self.name.split(".")
        base = parts[: max(0, len(parts) + self.is_package - level)] if level else []
        if level and not base:
            return "?"  # beyond the top package: no module has this name
        return ".".join([*base, *filter(None, [module])])

    @property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return self._walked[1]

    def lineage(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each (child, parent), from the node outwards."""
        while parent := self.parents.get(node):
            yield node, parent
            node = parent

    @property
    def depth(self) -> int:
        deepest, _ = self.nodes[-1]  # they were found level by level
        return len([*self.lineage(deepest)])

    @cached_property
    def stored(self) -> set[str]:
        """The attributes that are assigned anywhere, on whatever object."""
        return {
            node.attr
            for node in self.parents
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }

    @property
    def nodes(self) -> list[tuple[ast.AST, "Scope"]]:
        """Every node, with the scope in which it is evaluated."""
        return self._walked[0]

    @cached_property
    def _walked(self) -> tuple[list[tuple[ast.AST, "Scope"]], dict[ast.AST, ast.AST]]:
        found: list[tuple[ast.AST, Scope]] = [(self.tree, self.scope)]
        parents = {}
        for node, scope in found:
            inner = scope.child(node) if isinstance(node, Scoped) else scope
            for field in node._fields:
                value = getattr(node, field, None)
                for child in value if isinstance(value, list) else (value,):
                    if isinstance(child, ast.AST) and field != "ctx":
                        inside = field == "body" or isinstance(node, Comprehension)
                        found.append((child, inner if inside else scope))
                        parents[child] = node
        return found, parents


class Scope:
    def __init__(self, node: ast.AST, parent: "Scope | None", source: Source) -> None:
        self.node, self.parent, self.source = node, parent, source
        self._children: dict[ast.AST, Scope] = {}

    def child(self, node: ast.AST) -> "Scope":
        if node not in self._children:
            self._children[node] = Scope(node, self, self.source)
        return self._children[node]

    @property
    def name(self) -> str:
        own = getattr(self.node, "name", "")
        return f"{self.parent.name}.{own}" if self.parent else self.source.name

    def holder(self, name: str) -> "Scope":
        """The scope to which a name that is used here belongs; failing all, the module's."""
        scope = self
        while scope.parent and not (
            name in scope.bindings and (scope is self or not isinstance(scope.node, ast.ClassDef))
        ):
            scope = scope.parent
        return scope

    def origin(self, node: ast.expr) -> str:
        """The module from which the first name of `a.b.c` was imported, if it was."""
        root = syntax.dotted(node).partition(".")[0]
        bound = self.holder(root).bindings.get(root)
        return bound[0].imported[0] if bound and bound[0].imported else ""

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        found = defaultdict(list)
        for name, binding in self._bind():
            found[name].append(binding)
        return dict(found)

    def _bind(self) -> Iterator[tuple[str, Binding]]:
        node, data = self.node, self.source.data
        if isinstance(node, Def | ast.Lambda):
            for one in syntax.parameters(node):
                starred = one in (node.args.vararg, node.args.kwarg)
                yield one.arg, Binding(one, self, annotation=None if starred else one.annotation)
        for generator in getattr(node, "generators", ()):
            yield from self._targets(generator.target, generator)
        for statement in syntax.statements(node):
            yield from self._bound_by(statement)
        for inner in ast.walk(node) if b":=" in data else ():
            if isinstance(inner, ast.NamedExpr):
                yield from self._targets(inner.target, inner)
        rebinds = b"global " in data or b"nonlocal " in data
        for inner in syntax.statements(node, nested=True) if rebinds else ():
            if isinstance(inner, ast.Global | ast.Nonlocal):
                yield from ((name, Binding(inner, self)) for name in inner.names)

    def _bound_by(self, node: ast.AST) -> Iterator[tuple[str, Binding]]:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                if not {"overload", "setter"} & set(map(syntax.last_name, node.decorator_list)):
                    yield node.name, Binding(node, self)
            case ast.Import():
                for alias in node.names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    yield alias.asname or module, Binding(node, self, (module, ""))
            case ast.ImportFrom():
                module = self.source.absolute(node.module, node.level)
                for alias in node.names:
                    yield alias.asname or alias.name, Binding(node, self, (module, alias.name))
            case ast.Assign():
                for target in node.targets:
                    yield from self._targets(target, node, node.value)
            case ast.AnnAssign(target=ast.Name(id=name)):
                yield name, Binding(node, self, value=node.value, annotation=node.annotation)
            case ast.AugAssign() | ast.For() | ast.AsyncFor():
                yield from self._targets(node.target, node)
            case ast.With() | ast.AsyncWith():
                for target in filter(None, (item.optional_vars for item in node.items)):
                    yield from self._targets(target, node)
            case ast.ExceptHandler(name=str(name)):
                yield name, Binding(node, self)
            case ast.match_case():
                for inner in ast.walk(node.pattern):
                    if captured := getattr(inner, "name", None) or getattr(inner, "rest", None):
                        yield captured, Binding(node, self)
            case _ if type(node).__name__ == "TypeAlias":  # from Python 3.12
                yield from self._targets(next(ast.iter_child_nodes(node)), node)

    def _targets(
        self, target: ast.AST, node: ast.AST, value: ast.expr | None = None
    ) -> Iterator[tuple[str, Binding]]:
        for inner in ast.walk(target):
            if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                yield inner.id, Binding(node, self, value=value if inner is target else None)

    @cached_property
    def fields(self) -> dict[str, list[Binding]]:
        """Of a class: what its methods assign on `self`."""
        found = defaultdict(list)
        for method in syntax.statements(self.node):
            if not isinstance(method, Def) or not (given := syntax.parameters(method)):
                continue
            for node in syntax.statements(method):
                if isinstance(node, ast.Assign | ast.AnnAssign):
                    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                        owner, _, name = syntax.dotted(target).partition(".")
                        if owner == given[0].arg and name.isidentifier():
                            kind = getattr(node, "annotation", None)
                            binding = Binding(node, self.child(method), None, node.value, kind)
                            found[name].append(binding)
        return dict(found)
