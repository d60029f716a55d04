"""Whether a call fits what it calls."""

import ast
from dataclasses import dataclass

from lychd.smith.api import syntax
from lychd.smith.api.scopes import Scope
from lychd.smith.api.syntax import Def, last_name
from lychd.smith.api.things import Class, Function, Instance, Thing
from lychd.smith.api.world import World

HANDS_LIMIT = 6
_KEEP_THE_SIGNATURE = {
    "abstractmethod", "asynccontextmanager", "cache", "classmethod", "contextmanager",
    "deprecated", "final", "lru_cache", "override", "staticmethod",
}  # fmt: skip


@dataclass(frozen=True)
class Misfit:
    problem: str
    keyword: ast.keyword | None = None


@dataclass(frozen=True)
class Signature:
    scope: Scope  # of the function, or of a dataclass
    positional: list[str]
    named: list[str]  # those that a keyword can give
    defaults: dict[str, ast.expr]
    more_positional: bool = False
    more_named: bool = False
    wrappers: tuple[str, ...] = ()  # decorators that may change all this

    def misfits(self, call: ast.Call) -> list[Misfit]:
        plain = [one for one in call.args if not isinstance(one, ast.Starred)]
        by_place, keywords = self.positional[: len(plain)], [one.arg for one in call.keywords]
        found = [
            Misfit(f"no longer takes `{one.arg}`", one)
            for one in call.keywords
            if one.arg and one.arg not in self.named and not self.more_named
        ]
        if len(plain) > len(self.positional) and not self.more_positional:
            found.append(Misfit(f"takes at most {len(self.positional)} positional arguments"))
        twice = [name for name in by_place if name in keywords and name in self.named]
        found += [Misfit(f"is given `{name}` twice") for name in twice]
        if not found and plain == call.args and None not in keywords:
            given = {*by_place, *keywords, *self.defaults}
            absent = [name for name in (*self.positional, *self.named) if name not in given]
            found += [Misfit(f"now requires `{name}`") for name in dict.fromkeys(absent)]
        return found


def signature(world: World, thing: Thing) -> Signature | None:
    if isinstance(thing, Class):
        ancestry = world.ancestry(thing)
        # What the old class meant to take is plain from its own `__init__`, whatever wraps it.
        is_plain = ancestry.whole or (world.past and "__init__" in thing.scope.bindings)
        if not is_plain or world.find(thing, "__new__"):
            return None
        for scope in ancestry.scopes:
            if "__init__" in scope.bindings:
                return signature(world, world.attribute(Instance(thing), "__init__"))
            if _is_dataclass(scope):
                return _of_dataclass(scope) if ancestry.scopes[-1] is scope else None
    if not isinstance(thing, Function) or not isinstance(node := thing.scope.node, Def):
        return None
    given = node.args
    positional = [one.arg for one in (*given.posonlyargs, *given.args)]
    defaults = dict(zip(reversed(positional), reversed(given.defaults), strict=False))
    for one, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        defaults |= {one.arg: default} if default else {}
    named = [one.arg for one in (*given.args, *given.kwonlyargs)]
    return Signature(
        thing.scope,
        positional[thing.bound :],
        [name for name in named if name not in positional[: thing.bound]],
        defaults,
        bool(given.vararg),
        bool(given.kwarg),
        wrappers(node),
    )


def taker(world: World, thing: Thing, keyword: str) -> Thing:
    """What a keyword reaches, through the functions that only pass `**kwargs` on."""
    for _ in range(HANDS_LIMIT):
        found = signature(world, thing)
        if not found or keyword in found.named or found.wrappers:
            break
        node, parents = found.scope.node, found.scope.source.parents
        rest = node.args.kwarg.arg if isinstance(node, Def) and node.args.kwarg else None
        match [parents[one] for one in ast.walk(node) if syntax.dotted(one) == rest]:
            case [ast.keyword(arg=None) as one] if isinstance(call := parents[one], ast.Call):
                if signature(world, further := world.evaluate(call.func, found.scope)):
                    thing = further
                    continue
        break
    return thing


def wrappers(node: Def) -> tuple[str, ...]:
    marks = node.decorator_list
    return tuple(ast.unparse(one) for one in marks if last_name(one) not in _KEEP_THE_SIGNATURE)


def _is_dataclass(scope: Scope) -> bool:
    return "dataclass" in map(last_name, getattr(scope.node, "decorator_list", ()))


def _of_dataclass(scope: Scope) -> Signature:
    fields = {
        last_name(node.target): node.value
        for node in syntax.statements(scope.node)
        if isinstance(node, ast.AnnAssign)
        and last_name(node.annotation) not in ("ClassVar", "KW_ONLY")
    }
    defaults = {name: value for name, value in fields.items() if value}
    return Signature(scope, [*fields], [*fields], defaults)


def newly_misfit(call: ast.Call, old: Signature | None, new: Signature) -> list[Misfit]:
    """What is surely wrong with a call now, and was not before."""
    if not old:
        return []
    now, before = new.misfits(call), old.misfits(call)
    if new.wrappers:  # the same decorators as before still hand the same keywords on
        same = new.wrappers == old.wrappers
        now = [one for one in now if same and one.keyword and one.keyword.arg in old.named]
    wrappers = " ".join(old.wrappers)
    before = [
        m for m in before if not (m.keyword and syntax.mentions(wrappers, m.keyword.arg or ""))
    ]
    return [] if before else now
