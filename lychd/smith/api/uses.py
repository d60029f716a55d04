"""Each use in a file that surely fails in the new environment."""

import ast
import builtins
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from lychd.smith.api import signatures, syntax
from lychd.smith.api.comparison import Comparison
from lychd.smith.api.modules import Module
from lychd.smith.api.scopes import Binding, Scope
from lychd.smith.api.signatures import Misfit
from lychd.smith.api.syntax import Def, last_name
from lychd.smith.api.things import MISSING, Class, Instance, Thing, Unknown, exists, name_of
from lychd.smith.api.world import World

Kind = Literal["import", "attribute", "name", "string", "call", "override"]
FAILURES_KEPT = 500  # for each file
_NAMES_A_PATH = {"patch", "import_module", "__import__", "import_string", "setattr", "delattr"}
_NAMES_A_MEMBER = {"object", "setattr", "getattr", "delattr"}


@dataclass(frozen=True, eq=False)
class Failure:
    kind: Kind
    file: str
    node: ast.expr | ast.stmt | ast.alias | ast.keyword
    scope: Scope
    name: str  # in full
    worked: bool  # surely, in the old environment
    was: Thing = Unknown.MAYBE  # its owner then; for a call, what was called
    now: Thing = Unknown.MAYBE
    misfit: Misfit | None = None

    @property
    def member(self) -> str:
        return self.name.rpartition(".")[2]


class Uses:
    def __init__(self, both: Comparison, file: str) -> None:
        self.both, self.file, self.source = both, file, both.sources[file]
        self.old, self.new = both.old, both.new

    def failures(self) -> list[Failure]:
        found: list[Failure] = []
        for node, scope in self.source.nodes:
            line = getattr(node, "lineno", 0)
            if len(found) > FAILURES_KEPT:
                break
            if line and self.both.covers(self.file, line, getattr(node, "end_lineno", line)):
                with suppress(RecursionError):  # too deep to follow, so not sure
                    found += self._of(node, scope)
        return found

    def _of(self, node: ast.AST, scope: Scope) -> Iterator[Failure]:
        match node:
            case ast.Import():
                for alias in node.names:
                    yield from self._module("import", alias, scope, alias.name)
            case ast.ImportFrom():
                module = self.source.absolute(node.module, node.level)
                for alias in node.names if not self._is_settled(module) else ():
                    if alias.name == "*":
                        yield from self._module("import", alias, scope, module)
                    else:
                        yield from self._imported("import", alias, scope, module, alias.name)
            case ast.Attribute(ctx=ast.Load()) if not self._is_settled(scope.origin(node)):
                for owner in _each(node.value, scope):
                    yield from self._attribute("attribute", node, scope, owner, node.attr)
            case ast.Name(ctx=ast.Load()) if not hasattr(builtins, node.id):
                yield from self._name(node, scope)
            case ast.Call():
                yield from self._strings(node, scope)
                if not self._is_settled(scope.origin(node.func)):
                    yield from self._call(node, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef() if isinstance(scope.node, ast.ClassDef):
                yield from self._override(node, scope)

    def _is_settled(self, module: str) -> bool:
        """The standard library is slow to read, and changes only with Python."""
        top = module.partition(".")[0]
        if not self.both.same_python or top not in sys.stdlib_module_names:
            return False
        was, now = (world.finder.find(top) for world in (self.old, self.new))
        return (was and was.path) == (now and now.path)

    def _module(
        self, kind: Kind, node: ast.alias | ast.expr, scope: Scope, name: str
    ) -> Iterator[Failure]:
        is_gone = self.new.module(name) is MISSING and not self._is_settled(name)
        if is_gone and not self._is_registered(name):
            was = self.old.module(name)
            # Another build of Python may have a compiled module built in.
            built_in = name in sys.stdlib_module_names and isinstance(was, Module) and not was.data
            yield Failure(kind, self.file, node, scope, name, exists(was) and not built_in)

    def _imported(
        self, kind: Kind, node: ast.alias | ast.expr, scope: Scope, module: str, name: str
    ) -> Iterator[Failure]:
        if self.new.imported(module, name) is MISSING and not self._is_registered(module):
            if self._is_supplied(node, scope, name, self.new.module(module)):
                return
            worked = exists(self.old.imported(module, name))
            owners = self.old.module(module), self.new.module(module)
            yield Failure(kind, self.file, node, scope, f"{module}.{name}", worked, *owners)

    def _attribute(
        self, kind: Kind, node: ast.expr, scope: Scope, owner: ast.expr, name: str
    ) -> Iterator[Failure]:
        if self.new.attribute(now := self.new.evaluate(owner, scope), name) is not MISSING:
            return
        was = self.old.evaluate(owner, scope)
        if not (self._only_annotated(was, now) or self._is_supplied(node, scope, name, now)):
            worked, full = exists(self.old.attribute(was, name)), f"{name_of(was)}.{name}"
            yield Failure(kind, self.file, node, scope, full, worked, was, now)

    def _only_annotated(self, was: Thing, now: Thing) -> bool:
        """Whether an annotation names another class than it did, perhaps of the same object."""
        if not (isinstance(was, Instance) and isinstance(now, Instance)) or now.exact:
            return False
        names = {name_of(one).rpartition(".")[2] for one in (was, now)}
        return len(names) > 1 and was.of not in self.both.stand_ins.values()

    def _is_supplied(self, use: ast.expr | ast.alias, scope: Scope, name: str, now: Thing) -> bool:
        """Whether the folder puts the name there itself, in time for this use."""
        sets = rf"(?<![.\w])setattr\(.{{1,80}}, *.{name}\b".encode()
        for source in self.both.sources.values():
            if name.encode() in source.data and re.search(sets, source.data):
                return True
            for node, where in source.nodes if name.encode() in source.data else ():
                match node:
                    case ast.Attribute(owner, attr, ast.Store()) if attr == name:
                        if not isinstance(now, Module):
                            return True
                        is_late = where is scope and node.lineno > use.lineno
                        if not is_late and self.new.evaluate(owner, where) == now:
                            return True
        return False

    def _is_registered(self, module: str) -> bool:
        """Whether the folder puts a module into `sys.modules` itself."""
        sets = rf"modules(\[.{re.escape(module)}.\] *=[^=]|\.setdefault\(.{re.escape(module)}.,)"
        return any(re.search(sets.encode(), one.data) for one in self.both.sources.values())

    def _name(self, node: ast.Name, scope: Scope) -> Iterator[Failure]:
        if self.new.lookup(node.id, scope) == [] and (bound := self.old.lookup(node.id, scope)):
            module, name = bound[0].imported or (self.source.name, node.id)
            owners = self.old.module(module), self.new.module(module)
            full = f"{module}.{name}" if name else module
            yield Failure("name", self.file, node, scope, full, True, *(owners if name else ()))

    def _strings(self, call: ast.Call, scope: Scope) -> Iterator[Failure]:
        called, given = last_name(call), call.args
        if any(one.arg in ("create", "raising") for one in call.keywords) or not given:
            return
        path = syntax.string(given[0])
        if called in _NAMES_A_PATH and all(part.isidentifier() for part in path.split(".")):
            if called in ("import_module", "__import__"):
                yield from self._module("string", given[0], scope, path)
            elif not self._is_settled(path):
                yield from self._path(given[0], scope, path)
        elif called in _NAMES_A_MEMBER and len(given) > 1:
            # The built-in `setattr` makes the name, and `getattr` with a default does without.
            needs = isinstance(call.func, ast.Attribute) or (called, len(given)) == ("getattr", 2)
            if needs and (name := syntax.string(given[1])):
                yield from self._attribute("string", given[1], scope, given[0], name)

    def _path(self, node: ast.expr, scope: Scope, path: str) -> Iterator[Failure]:
        parts = path.split(".")
        olds, news = walk(self.old, parts), walk(self.new, parts)
        if MISSING in news:
            # A name that left its module is followed alone: the rest of the module may be anywhere.
            end = news.index(MISSING)
            while end + 1 < len(parts) and isinstance(olds[end], Module):
                end += 1
            owners = (olds[end - 1], news[end - 1]) if end else ()
            name = ".".join(parts[: end + 1])
            yield Failure("string", self.file, node, scope, name, exists(olds[-1]), *owners)

    def _call(self, call: ast.Call, scope: Scope) -> Iterator[Failure]:
        now = self.new.evaluate(call.func, scope)
        if (new := signatures.signature(self.new, now)) and new.misfits(call):
            was = self.old.evaluate(call.func, scope)
            old = signatures.signature(self.old, was)
            newly = signatures.newly_misfit(call, old, new)
            for misfit in newly or new.misfits(call)[: not new.wrappers]:
                node, name = misfit.keyword or call, name_of(was)
                yield Failure("call", self.file, node, scope, name, bool(newly), was, now, misfit)
        for keyword in call.keywords if new and new.more_named else ():
            yield from self._passed_on(call, keyword, scope)

    def _passed_on(self, call: ast.Call, keyword: ast.keyword, scope: Scope) -> Iterator[Failure]:
        """A keyword that goes into `**kwargs`, and is refused further on."""
        name = keyword.arg or ""
        now = signatures.taker(self.new, self.new.evaluate(call.func, scope), name)
        if not (new := signatures.signature(self.new, now)) or name in new.named:
            return
        if name in self.new.finder.env.rejected or not (new.more_named or new.wrappers):
            called = self.old.evaluate(call.func, scope)
            was = signatures.taker(self.old, called, name)
            if (old := signatures.signature(self.old, was)) and name in old.named:
                misfit, full = Misfit(f"no longer takes `{name}`", keyword), name_of(called)
                yield Failure("call", self.file, keyword, scope, full, True, was, now, misfit)

    def _override(self, method: Def, scope: Scope) -> Iterator[Failure]:
        own = self.both.sources.values() if self.both.only is None else ()
        if method.name.startswith("__") or not self.both.covers(self.file, method.lineno):
            return
        now = self.new.ancestry(Class(scope))
        if any(method.name in one.bindings and one.source not in own for one in now.scopes[1:]):
            return
        for base in self.old.ancestry(self.old.class_of(scope)).scopes[1:]:
            if base.source not in own and method.name in base.bindings:
                heirs = [one for one in now.scopes[1:] if one.source not in own]
                if heirs and now.whole:
                    name, was = f"{base.name}.{method.name}", Instance(Class(base))
                    heir = Instance(Class(heirs[0]))
                    yield Failure("override", self.file, method, scope, name, True, was, heir)
                return


def walk(world: World, parts: list[str]) -> list[Thing]:
    """What each longer start of a dotted name is."""
    found = [world.module(parts[0])]
    for end, part in enumerate(parts[1:], 2):
        module = world.finder.find(".".join(parts[:end]))
        found.append(
            module or (MISSING if found[-1] is MISSING else world.attribute(found[-1], part))
        )
    return found


def _each(node: ast.expr, scope: Scope) -> list[ast.expr]:
    """An expression; for the variable of `for x in (a, b)`, all that it is in turn."""
    if isinstance(node, ast.Name):
        match scope.holder(node.id).bindings.get(node.id):
            case [Binding(node=ast.For(ast.Name(), ast.Tuple(elts=each) | ast.List(elts=each)))]:
                return each
    return [node]
