"""Resolve names and expressions in one environment, reading only the modules that they reach."""

import ast
import sys
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

from lychd.smith.api import classes, dynamic, syntax
from lychd.smith.api.classes import Ancestry
from lychd.smith.api.modules import Finder, Module
from lychd.smith.api.scopes import Binding, Scope, Source
from lychd.smith.api.syntax import Def, last_name
from lychd.smith.api.things import MAYBE, MISSING, VALUE, Class, Function, Instance, Thing, exists

T = TypeVar("T")
_ABSTRACT = ("typing", "collections.abc")  # slow to read, and they tell nothing
_OF_EVERY_MODULE = {*dir(type(sys)), *dir(type(sys)("")), "__file__", "__path__", "__builtins__"}


class World:
    def __init__(self, finder: Finder, *, past: bool = False) -> None:
        self.finder, self.past = finder, past
        self.stand_ins: dict[str, Thing] = {}  # what a repair's new names were, in the past
        self.seen: dict[str, tuple[str, str]] = {}  # for `x.name`, the module and class of `x`
        self._known: dict[Hashable, Any] = {}

    def _once(self, key: Hashable, meanwhile: object, compute: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = meanwhile  # the answer if the question leads back to itself
            self._known[key] = compute()
        found: T = self._known[key]
        return found

    def module(self, name: str) -> Thing:
        if found := self.finder.find(name) or self.stand_ins.get(name):
            return found
        parts = name.split(".")
        above = [self.finder.find(".".join(parts[:end])) for end in range(1, len(parts))]
        for end, one in enumerate(above, 1):
            if one and dynamic.mirrors(one.data, parts[end]) and self.finder.find(parts[end]):
                return self.module(".".join(parts[end:]))
        if any(one and dynamic.makes_modules(one.data) for one in above):
            return MAYBE
        if parts[0] == "distutils" and self.finder.find("_distutils_hack"):
            return MAYBE  # setuptools supplies it, from a .pth file
        return MAYBE if name in sys.builtin_module_names else MISSING

    def imported(self, module: str, name: str = "") -> Thing:
        found = self.module(module)
        if name and found is not MISSING:
            return self.attribute(found, name)
        return self.stand_ins.get(f"{module}.{name}", found)

    def ancestry(self, cls: Class) -> Ancestry:
        return self._once(cls, Ancestry([], whole=False), lambda: classes.trace(self, cls))

    def find(self, owner: Thing, name: str) -> list[Binding] | None:
        """What binds an attribute: nothing if it is surely absent, None if that cannot be told."""
        if isinstance(owner, Module):
            return self._once((owner, name), [], lambda: self._in_module(owner, name))
        if isinstance(owner, Instance):
            return self.ancestry(owner.of).find(name, skip=owner.inherited)
        return self.ancestry(owner).find(name) if isinstance(owner, Class) else None

    def _in_module(self, module: Module, name: str) -> list[Binding] | None:
        if not (source := module.source):
            return None
        found = self.global_name(source, name)
        inner = (f"{module.name}.{name}", "")
        if self.finder.find(inner[0]):
            others = [one for one in found or () if one.imported != (module.name, name)]
            # Between `import *` and the submodule, the order of imports decides.
            is_rebound = others and name in source.scope.bindings
            return others if is_rebound else [Binding(source.tree, source.scope, inner), *others]
        if found == [] and "__getattr__" in source.scope.bindings:
            found = dynamic.served(source, name)
        if found is None and self.past:
            return dynamic.listed(source, name) or None
        if found is None and inner[0] in self.finder.env.absent:
            return []
        return None if not found and name in _OF_EVERY_MODULE else found

    def global_name(self, source: Source, name: str) -> list[Binding] | None:
        if found := source.scope.bindings.get(name):
            return found
        unsure = False
        for star in reversed(source.scope.bindings.get("*", ())):
            assert star.imported
            origin = self.module(star.imported[0])
            there = self.find(origin, name) if _exports(origin, name) else []
            if there:
                return [Binding(star.node, star.scope, (star.imported[0], name))]
            unsure |= there is None
        return None if unsure or dynamic.makes_names(source) else []

    def attribute(self, owner: Thing, name: str) -> Thing:
        found = self.find(owner, name)
        if not found:
            absent = MAYBE if found is None else MISSING
            key = f"{owner.name}.{name}" if isinstance(owner, Module) else ""
            return self.stand_ins.get(key, absent)
        thing = self.value(found)
        if isinstance(found[0].scope.node, ast.ClassDef):
            if isinstance(thing, Function):
                marks = set(map(last_name, getattr(thing.scope.node, "decorator_list", ())))
                if any("property" in mark for mark in marks):
                    return VALUE
                bound = isinstance(owner, Instance) and "staticmethod" not in marks
                return Function(thing.scope, bound or thing.bound or "classmethod" in marks)
            if isinstance(thing, Instance) and self.find(thing, "__get__"):
                return VALUE
        return thing

    def lookup(self, name: str, scope: Scope) -> list[Binding] | None:
        """What binds a bare name."""
        holder = scope.holder(name)
        if holder.parent:
            return holder.bindings[name]
        # Local lines in the core are read in the new file, but meant the names of the old one.
        module = self.finder.find(scope.source.name) if self.past else None
        was = module and module.source and self.global_name(module.source, name)
        return was or self.global_name(scope.source, name)

    def value(self, bindings: list[Binding]) -> Thing:
        if any(one.imported for one in bindings):  # an optional import, else None
            bindings = [one for one in bindings if getattr(one.value, "value", 0) is not None]
        things = {self._once(one, VALUE, partial(self._bound, one)) for one in bindings}
        things.discard(MISSING)  # an attempt or a fallback that cannot succeed here
        return thing if len(things) == 1 and exists(thing := things.pop()) else VALUE

    def _bound(self, binding: Binding) -> Thing:
        node, scope = binding.node, binding.scope
        if binding.imported:
            return self.imported(*binding.imported)
        if isinstance(node, Def | ast.ClassDef):
            return (Function if isinstance(node, Def) else Class)(scope.child(node))
        if isinstance(node, ast.arg) and (receiver := self._receiver(scope, node)):
            return receiver
        found = self.evaluate(binding.value, scope) if binding.value else VALUE
        if binding.annotation and found in (VALUE, MAYBE):
            outer = scope.parent if isinstance(node, ast.arg) else None
            return self.annotated(binding.annotation, outer or scope)
        return found

    def _receiver(self, method: Scope, parameter: ast.arg | None = None) -> Thing | None:
        """What `self` or `cls` is."""
        node, outer = method.node, method.parent
        if not (isinstance(node, Def) and outer and isinstance(outer.node, ast.ClassDef)):
            return None
        marks = set(map(last_name, node.decorator_list))
        first = [*node.args.posonlyargs, *node.args.args][:1]
        if "staticmethod" in marks or (parameter and [parameter] != first):
            return None
        cls = self.class_of(outer)
        on_class = "classmethod" in marks or node.name in ("__new__", "__init_subclass__")
        return cls if on_class else Instance(cls)

    def class_of(self, body: Scope) -> Class:
        """The class with this body; in the past of the core, as it was then."""
        if self.past and body.parent and not body.parent.parent:
            bound = self.lookup(getattr(body.node, "name", ""), body.parent) or []
            if len(bound) == 1 and isinstance(was := self.value(bound), Class):
                return was
        return Class(body)

    def annotated(self, node: ast.expr, scope: Scope) -> Thing:
        """The value that an annotation describes."""
        match node:
            case ast.Constant(value=str(text)):
                match syntax.parse(text):
                    case ast.Module(body=[ast.Expr(value=inner)]):
                        return self.annotated(inner, scope)
            case ast.BinOp(inner, ast.BitOr(), ast.Constant(value=None)):
                return self.annotated(inner, scope)
            case ast.Subscript(slice=inner) if last_name(node) == "Optional":
                return self.annotated(inner, scope)
            case ast.Subscript(value=inner):
                return self.annotated(inner, scope)
            case ast.Name() | ast.Attribute() if not scope.origin(node).startswith(_ABSTRACT):
                if isinstance(found := self.evaluate(node, scope), Class):
                    return Instance(found, exact=False)
        return VALUE

    def evaluate(self, node: ast.expr, scope: Scope) -> Thing:
        found = self._once((node, scope), MAYBE, lambda: self._evaluate(node, scope))
        if found in (VALUE, MAYBE) and self.seen and scope.source.name in self.finder.own:
            home = self.seen.get(syntax.dotted(scope.source.parents.get(node)))
            if home and isinstance(cls := self.imported(*home), Class):
                return Instance(cls)
        return found

    def _evaluate(self, node: ast.expr, scope: Scope) -> Thing:
        match node:
            case ast.Name():
                return self.value(found) if (found := self.lookup(node.id, scope)) else MAYBE
            case ast.Attribute():
                return self.attribute(self.evaluate(node.value, scope), node.attr)
            case ast.Call(func=ast.Name(id="super")):
                this = self._receiver(scope)
                cls = this.of if isinstance(this, Instance) else None
                named = self.evaluate(node.args[0], scope) if node.args else cls
                return Instance(cls, inherited=True) if cls and named == cls else VALUE
            case ast.Call():
                called = self.evaluate(node.func, scope)
                if isinstance(called, Class) and not self.find(called, "__new__"):
                    return Instance(called)
                if isinstance(called, Function) and called.scope.parent:
                    match called.scope.node:
                        case ast.FunctionDef(returns=ast.expr() as kind, decorator_list=[]):
                            return self.annotated(kind, called.scope.parent)
        return VALUE


def _exports(module: Thing, name: str) -> bool:
    """Whether `import *` may bring the name."""
    source = module.source if isinstance(module, Module) else None
    match source.scope.bindings.get("__all__") if source else None:
        case [Binding(value=ast.List(elts=names) | ast.Tuple(elts=names))] if source:
            listed = set(map(syntax.string, names))
            return name in listed or "" in listed or b"__all__." in source.data
        case None:
            return not name.startswith("_")
    return True
