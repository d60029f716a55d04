"""What a class inherits, and whether that is all."""

import ast
import builtins
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from lychd.smith.api import dynamic, syntax
from lychd.smith.api.scopes import Binding, Scope
from lychd.smith.api.syntax import last_name
from lychd.smith.api.things import Class

if TYPE_CHECKING:
    from lychd.smith.api.world import World

_EMPTY_BASES = {"object", "ABC", "Generic", "Protocol"}
_PLAIN_DECORATORS = {"dataclass", "final", "total_ordering", "runtime_checkable", "deprecated"}
_FILLS_A_CLASS = re.compile(r"__call__|__prepare__|\.update\(|\] = ")


@dataclass
class Ancestry:
    scopes: list[Scope]  # in the order of lookup
    built_in: set[str] = field(default_factory=set)  # the attributes of built-in bases
    whole: bool = True  # no base, decorator or metaclass is unknown
    ordered: int = 1 << 30  # how many of the scopes surely come before any unknown base

    @cached_property
    def closed(self) -> bool:
        return self.whole and not any(dynamic.makes_attributes(one.node) for one in self.scopes)

    def find(self, name: str, skip: int = 0) -> list[Binding] | None:
        """A member's bindings: none if it is surely absent, None if that cannot be told."""
        scopes = self.scopes[skip:]
        assigned = [binding for scope in scopes for binding in scope.fields.get(name, ())]
        for place, scope in enumerate(scopes, skip):
            if found := scope.bindings.get(name):
                unsure = [] if place < self.ordered else [Binding(ast.Pass(), scope)]
                return [*found, *assigned, *unsure]
        if assigned:
            return assigned
        if name in self.built_in or name.startswith("__") or not self.closed:
            return None
        elsewhere = any(
            name in scope.source.stored or name in syntax.strings(scope.node) for scope in scopes
        )
        return None if elsewhere else []


def trace(world: "World", cls: Class) -> Ancestry:
    node, outer = cls.scope.node, cls.scope.parent
    assert isinstance(node, ast.ClassDef) and outer
    made = Ancestry(
        [cls.scope], whole=set(map(last_name, node.decorator_list)) <= _PLAIN_DECORATORS
    )
    for base in node.bases:
        name = last_name(base)
        if isinstance(base, ast.Subscript):
            base = base.value
        bound = outer.holder(name).bindings.get(name, [])
        if name in _EMPTY_BASES and not any(isinstance(one.node, ast.ClassDef) for one in bound):
            continue
        if isinstance(found := world.evaluate(base, outer), Class):
            above = world.ancestry(found)
            made.ordered = min(made.ordered, len(made.scopes) + above.ordered)
            # A shared base comes after all that derive from it.
            made.scopes = [one for one in made.scopes if one not in above.scopes] + above.scopes
            made.built_in |= above.built_in
            made.whole &= above.whole
            continue
        made.ordered = min(made.ordered, len(made.scopes))
        kind = getattr(builtins, name, None) if isinstance(base, ast.Name) and not bound else None
        made.built_in |= set(dir(kind))
        made.whole &= isinstance(kind, type)
    for keyword in node.keywords:
        if keyword.arg == "metaclass" and last_name(keyword.value) != "ABCMeta":
            meta = world.evaluate(keyword.value, outer)
            above = world.ancestry(meta) if isinstance(meta, Class) else Ancestry([], whole=False)
            texts = [ast.unparse(scope.node) for scope in above.scopes]
            made.whole &= above.closed and not any(map(_FILLS_A_CLASS.search, texts))
            made.built_in |= {word for text in texts for word in re.findall(r"\w+", text)}
    return made
