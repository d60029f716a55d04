"""What took the place of a name that is gone, by the strongest evidence that there is."""

import ast
import builtins
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from lychd.smith.api import lookalikes, notices, shims, syntax
from lychd.smith.api.comparison import Comparison
from lychd.smith.api.modules import Module
from lychd.smith.api.records import Caught
from lychd.smith.api.scopes import Binding, Scope
from lychd.smith.api.syntax import dotted
from lychd.smith.api.things import MAYBE, VALUE, Class, Instance, Thing, exists, name_of
from lychd.smith.api.uses import Failure

TRAIL_LIMIT = 20


@dataclass(frozen=True)
class Successor:
    module: str  # empty for a member of the same class, and for a top-level module
    name: str
    thing: Thing = field(compare=False)
    evidence: str = field(compare=False)
    raises: bool = False  # the old function raised what this one returns
    bare: bool = False  # the same only if no optional argument is given
    tail: str = ""  # what follows the name that is imported: an attribute, or a fixed call

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}".lstrip(".")


def is_member(failure: Failure) -> bool:
    return isinstance(failure.was, Class | Instance)


def old_thing(both: Comparison, failure: Failure) -> Thing:
    if exists(failure.was):
        return both.old.attribute(failure.was, failure.member)
    return both.old.module(failure.name)


def trail(both: Comparison, failure: Failure) -> list[Binding]:
    """The bindings that lead from the name, through imports, to its old definition."""
    if isinstance(module := old_thing(both, failure), Module) and module.name == failure.name:
        return [Binding(module.source.tree, module.source.scope)] if module.source else []
    found = list(both.old.find(failure.was, failure.member) or [])
    for binding in found:
        if binding.imported and binding.imported[1] and len(found) < TRAIL_LIMIT:
            more = both.old.find(both.old.module(binding.imported[0]), binding.imported[1])
            found += [one for one in more or () if one not in found]
    return found


def candidates(both: Comparison, failure: Failure, caught: Sequence[Caught]) -> list[Successor]:
    """All that the strongest kind of evidence offers: more than one is a reason to leave it."""
    search = _Search(both, failure, caught)
    for evidence in (
        search.aliases,
        search.noticed,
        search.handed_on,
        search.noticed_on_the_module,
        search.loaded_lazily,
        search.lookalikes,
    ):
        found: dict[object, Successor] = {}
        for one in evidence():
            found.setdefault(one.name + one.tail if one.thing is VALUE else one.thing, one)
        if found:
            plain = not any(
                shims.adapts(both.old, binding, one.name)
                and not shims.is_called_an_alias(binding, one.name)
                for binding in search.trail
                for one in found.values()
            )
            return [search.finish(one) for one in found.values()] if plain else []
    return []


def _fixed_call(node: ast.expr | None) -> ast.Call | None:
    """A call with nothing but text, such as the one that asks for a package's version."""
    if isinstance(node, ast.Call) and dotted(node.func) and not node.keywords:
        return node if node.args and all(map(syntax.string, node.args)) else None
    return None


class _Search:
    def __init__(self, both: Comparison, failure: Failure, caught: Sequence[Caught]) -> None:
        self.both, self.old, self.new, self.failure = both, both.old, both.new, failure
        self.name, self.caught = failure.member, caught
        self.trail, self.was = trail(both, failure), old_thing(both, failure)
        self.definitions = [one for one in self.trail if not one.imported]

    def finish(self, found: Successor) -> Successor:
        for binding in self.definitions:
            called = syntax.last_name(shims.final_call(binding.node))
            if shims.raises(binding.node) and called == found.name:
                return replace(found, raises=True)
            if shims.adapts(self.old, binding, found.name):
                return replace(found, bare=True)
        return found

    def _member(self, name: str, evidence: str) -> Iterator[Successor]:
        if name != self.name and exists(thing := self.new.attribute(self.failure.now, name)):
            yield Successor("", name, thing, evidence)

    def _at(self, path: str, evidence: str) -> Iterator[Successor]:
        module, _, name = path.rpartition(".")
        thing = self.new.imported(module, name) if module else self.new.module(name)
        if exists(thing) and path != self.failure.name and not self._is_own(module or name):
            yield Successor(module, name, thing, evidence)

    def _held(self, owner: str, name: str, evidence: str) -> Iterator[Successor]:
        """An attribute of a class, such as a member of an enumeration."""
        for one in self._at(owner, evidence) if "." in owner else ():
            if not isinstance(one.thing, Module):
                thing = self.new.attribute(one.thing, name)
                is_standard = self.both.same_python and one.module in sys.stdlib_module_names
                if exists(thing) or (is_standard and thing is MAYBE):
                    yield replace(one, thing=VALUE, tail=f".{name}")

    def _is_own(self, module: str) -> bool:
        return self.both.only is None and module in self.new.finder.own

    def _public(self, module: str, name: str, evidence: str) -> Iterator[Successor]:
        """Under the path that the code uses already, or a package's, if that leads there too."""
        parts, home = module.split("."), self.failure.name.rpartition(".")[0]
        for found in self._at(f"{module}.{name}".lstrip("."), evidence):
            above = [".".join(parts[:end]) for end in range(1, len(parts))]
            near = [home] if home.partition(".")[0] == parts[0] else []
            doors = (
                one for door in (*near, *above) for one in self._at(f"{door}.{name}", evidence)
            )
            yield next((one for one in doors if one.thing == found.thing), found)

    def _named(self, node: ast.expr, scope: Scope, evidence: str) -> Iterator[Successor]:
        """What an expression of the old version means in the new."""
        root, _, rest = dotted(node).partition(".")
        if is_member(self.failure):
            holder = scope.holder(root)
            if not rest and isinstance(holder.node, ast.ClassDef):
                yield from self._member(root, evidence)
            elif root in ("self", "cls") and rest.isidentifier():
                yield from self._member(rest, evidence)
        elif bound := self.old.lookup(root, scope):
            start = ".".join(filter(None, bound[0].imported or (scope.source.name, root)))
            module, _, name = f"{start}.{rest}".rstrip(".").rpartition(".")
            yield from [*self._public(module, name, evidence)] or self._held(module, name, evidence)
        elif hasattr(builtins, root) and not rest:
            yield Successor("builtins", root, VALUE, evidence)

    def aliases(self) -> Iterator[Successor]:
        module = self.failure.name.rpartition(".")[0]
        thing = self.new.imported(module, self.name) if module else self.new.module(self.name)
        if self.failure.kind == "name" and exists(thing):
            yield Successor(module, self.name, thing, "it is still there, only not imported here")
            return
        for binding in self.trail:
            if binding.imported and not is_member(self.failure):
                path = ".".join(filter(None, binding.imported))
                if found := [*self._at(path, f"it was a re-export of {path}")]:
                    yield from found
                    return
            elif binding.value and dotted(binding.value):
                evidence = f"it was an alias of {dotted(binding.value)}"
                yield from self._named(binding.value, binding.scope, evidence)
            elif isinstance(binding.node, ast.If) and (call := _fixed_call(binding.value)):
                evidence = f"it stood for {ast.unparse(call)}"
                tail = ast.unparse(call).removeprefix(dotted(call.func))
                for one in self._named(call.func, binding.scope, evidence):
                    if not one.tail and one.module.partition(".")[0] in sys.stdlib_module_names:
                        yield replace(one, thing=VALUE, tail=tail)
        for binding in self.definitions:
            for other, (first, *more) in binding.scope.bindings.items():
                if not more and dotted(first.value) == getattr(binding.node, "name", None):
                    evidence = f"{other} was an alias of it"
                    yield from self._named(ast.Name(other), binding.scope, evidence)

    def noticed(self) -> Iterator[Successor]:
        for text in notices.about(self.old, self.trail, self.name):
            if found := self._offered(text):
                return iter(found)
        refusal = self.new.finder.env.refusals.get(self.failure.name, "")[: notices.TEXT_KEPT]
        if found := self._offered(refusal, "the new version says"):
            return iter(found)
        owner = name_of(self.failure.was).rpartition(".")[2]
        for one in self.caught:
            subject = notices.subject(one.message)
            is_ours = one.file == self.failure.file or syntax.mentions(subject, owner)
            found = self._offered(one.message, "the old version warned when it ran")
            if is_ours and found and syntax.mentions(subject, self.name):
                return iter(found)
        return iter(())

    def noticed_on_the_module(self) -> Iterator[Successor]:
        """Such a notice is about many names: only the same name, or a subclass, is this one's."""
        here = (self.failure.file, self.failure.node.lineno)
        texts = [one.message for one in self.caught if (one.file, one.line) == here]
        for text in () if is_member(self.failure) else [*notices.about_modules(self.trail), *texts]:
            for one in self._offered(text):
                before = self.old.imported(one.module, one.name)
                lineage = self.old.ancestry(before).scopes if isinstance(before, Class) else []
                if one.name == self.name or any(Class(s) == self.was for s in lineage):
                    yield one

    def _offered(self, text: str, who: str = "the old version says") -> list[Successor]:
        evidence = f'{who}: "{text}"'
        for names in notices.suggested(text):
            if found := [one for name in names for one in self._suggestion(name, evidence)]:
                return found
        return []

    def _suggestion(self, name: str, evidence: str) -> list[Successor]:
        owner, _, last = name.rpartition(".")
        if is_member(self.failure):
            classes = [one.scope.name.rpartition(".")[2] for one in self.trail]
            ours = owner.rpartition(".")[2] in ("", "self", "cls", *classes) or owner.islower()
            is_module = owner and isinstance(self.new.module(owner), Module)
            return [*self._member(last, evidence)] if ours and not is_module else []
        if owner and last != self.name and syntax.mentions(evidence, f"{owner}.{self.name}"):
            name, owner = last, ""  # the same owner, perhaps by a nickname
        homes = [self.failure.name.rpartition(".")[0], *(b.scope.source.name for b in self.trail)]
        beside = [f"{home}.{name}" for home in (*homes, self.failure.name.partition(".")[0])]
        for path in [name, *beside] if owner else [*beside, name]:
            for one in self._at(path, evidence):
                if isinstance(one.thing, Module) and not isinstance(self.was, Module):
                    # "Moved to that module"; or else it stood in for the module itself.
                    if within := [*self._at(f"{path}.{self.name}", evidence)]:
                        return within
                    if one.name != self.name:
                        continue
                return [one]
        # Where only a run could tell what a module lacks, the next will tell what it has.
        home, by_run = self.failure.now, self.failure.name in self.new.finder.env.absent
        is_unsure = by_run and not owner and self.new.attribute(home, name) is MAYBE
        if is_unsure and isinstance(home, Module) and name.encode() in (home.data or b""):
            return [Successor(home.name, name, VALUE, evidence)]
        is_quoted = re.search(rf"[`'\"]{name}[`'\"(]", evidence)  # else just a word
        if is_quoted and hasattr(builtins, name):
            return [Successor("builtins", name, VALUE, evidence)]
        return []

    def handed_on(self) -> Iterator[Successor]:
        for binding in self.definitions:
            node, scope = binding.node, binding.scope
            if isinstance(node, ast.Module) and not syntax.work(node.body):
                for star in scope.bindings.get("*", ()):
                    path = star.imported[0] if star.imported else ""
                    yield from self._at(path, f"it only re-exported {path}")
            elif target := shims.target(self.old, binding):
                within = scope.child(node) if isinstance(node, syntax.Def) else scope
                yield from self._named(target, within, f"it only handed on to {dotted(target)}")

    def loaded_lazily(self) -> Iterator[Successor]:
        """A package that only listed the name took it from the submodule that defines it."""
        for binding in self.definitions:
            if isinstance(binding.node, ast.expr) and not binding.value:
                for module in lookalikes.definers(self.old, binding.scope.source.name, self.name):
                    path = f"{module.name}.{self.name}"
                    yield from self._at(path, f"it was a lazy re-export of {path}")

    def lookalikes(self) -> Iterator[Successor]:
        if isinstance(self.was, Module):
            for module in lookalikes.modules_like(self.both, self.was):
                yield from self._at(module.name, f"{module.name} is new, with the same definitions")
            if package := lookalikes.folded_into(self.both, self.was):
                yield from self._at(package, f"all its names are now in {package}")
            return
        for old in self.definitions[:1]:
            if is_member(self.failure):
                for other, new in lookalikes.members(self.new, self.failure.now):
                    is_new = not self.old.find(self.failure.was, other)
                    if why := is_new and lookalikes.likeness(self.both, self.name, old, other, new):
                        yield from self._member(other, f"the new version has {other}, with {why}")
                return
            name = getattr(old.node, "name", self.name)
            alike = [
                (module.name, other, why)
                for module, other, new in lookalikes.elsewhere(self.both, name, old)
                if (why := lookalikes.likeness(self.both, name, old, other, new))
            ]
            moved = [one for one in alike if one[1] == name]
            beside = [one for one in alike if one[0] == old.scope.source.name]
            for module_name, other, why in (moved + beside) or alike:
                evidence = f"the new version has {module_name}.{other}, with {why}"
                yield from self._public(module_name, other, evidence)
