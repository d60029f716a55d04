"""Decide the repair for one break, or leave it."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lychd.smith.api import keywords, signatures, spelling, successors, syntax
from lychd.smith.api.changes import Change, Raise, Rename, Repair
from lychd.smith.api.comparison import Comparison
from lychd.smith.api.modules import Module
from lychd.smith.api.records import Caught
from lychd.smith.api.scopes import Binding, Scope
from lychd.smith.api.signatures import Signature
from lychd.smith.api.successors import Successor
from lychd.smith.api.things import MISSING, Class, Function, Instance, Thing, exists, name_of
from lychd.smith.api.uses import Failure

_TESTS = re.compile(r"(^|/)(tests?/|test_[^/]*$|[^/]*_test\.py$|(tests?|conftest)\.py$)")


def repair(both: Comparison, failure: Failure, caught: Sequence[Caught]) -> Repair | None:
    if failure.misfit:
        return _keyword(both, failure, caught)
    found = successors.candidates(both, failure, caught)
    if len(found) != 1:
        return None
    heir, was = found[0], successors.old_thing(both, failure)
    changes, further = (
        spelling.spell(both, failure, heir),
        _follow(both, failure, was, heir, caught),
    )
    if not changes or further is None or not _same_kind(was, heir.thing):
        return None
    changes += further
    if _returns_its_own(both, was, heir) or _catches_more(both, failure, was, heir):
        return None
    if _has_another_value(both, failure, heir) or _is_patched(both, failure):
        return None
    if not all(_may(both, failure, one) for one in changes):
        return None
    if not (successors.is_member(failure) or heir.tail or exists(_before(both, heir))):
        both.stand_ins[heir.path] = was  # so that the next round sees what else changed in it
    verb = "moved" if heir.name == failure.member else "renamed"
    return Repair(changes, f"{verb} {_noun(failure, was)}", heir.evidence)


def _may(both: Comparison, failure: Failure, change: Change) -> bool:
    """A test only follows a rename, and upstream's own lines stay as they are."""
    if _TESTS.search(failure.file) and (
        isinstance(change, Raise) or change == Rename(change.node, "")
    ):
        return False
    first, last = (getattr(change.node, end) for end in ("lineno", "end_lineno"))
    return both.covers(failure.file, first, last)


def _before(both: Comparison, heir: Successor) -> Thing:
    return both.old.imported(heir.module, heir.name) if heir.module else both.old.module(heir.name)


def _noun(failure: Failure, was: Thing) -> str:
    if successors.is_member(failure):
        return "method" if isinstance(was, Function) else "attribute"
    return type(was).__name__.lower() if isinstance(was, Module | Class | Function) else "name"


def _same_kind(was: Thing, now: Thing) -> bool:
    if isinstance(was, Function) and isinstance(now, Function):
        return type(was.scope.node) is type(now.scope.node)  # both or neither are awaited
    if isinstance(was, Class | Module):
        return not isinstance(now, Function) and isinstance(was, Module) == isinstance(now, Module)
    return not (isinstance(was, Function) and isinstance(now, Module))


def _returns_its_own(both: Comparison, was: Thing, heir: Successor) -> bool:
    """Advice to use another library is no rename, if the result was of the old library's class."""
    if not (isinstance(was, Function) and isinstance(heir.thing, Function) and was.scope.parent):
        return False
    kind = getattr(was.scope.node, "returns", None)
    result = both.old.annotated(kind, was.scope.parent) if kind else MISSING
    home, there, results = (name_of(one).partition(".")[0] for one in (was, heir.thing, result))
    return home == results != there


def _catches_more(both: Comparison, failure: Failure, was: Thing, heir: Successor) -> bool:
    """Whether `except` or `raises` would get the base of the exception that it named."""
    base = _before(both, heir)
    if not (isinstance(was, Class) and isinstance(base, Class)):
        return False
    return base.scope in both.old.ancestry(was).scopes[1:] and any(
        (isinstance(parent, ast.ExceptHandler) and child is parent.type)
        or (isinstance(parent, ast.Call) and "raises" in syntax.last_name(parent).lower())
        for node, _ in _references(failure)
        for child, parent in failure.scope.source.lineage(node)
    )


def _has_another_value(both: Comparison, failure: Failure, heir: Successor) -> bool:
    owner = both.new.module(heir.module) if heir.module else failure.now
    match successors.trail(both, failure)[-1:], both.new.find(owner, heir.name):
        case [Binding(value=ast.Constant() as was)], [Binding(value=ast.Constant() as now)]:
            return was.value != now.value
    return False


def _is_patched(both: Comparison, failure: Failure) -> bool:
    """Whether the folder replaces the name in its module: nothing would read that any more."""
    return isinstance(failure.was, Module) and any(
        isinstance(node, ast.Attribute)
        and (node.attr, type(node.ctx)) == (failure.member, ast.Store)
        and both.old.evaluate(node.value, scope) == failure.was
        for source in both.sources.values()
        if failure.member.encode() in source.data
        for node, scope in source.nodes
    )


def _keyword(both: Comparison, failure: Failure, caught: Sequence[Caught]) -> Repair | None:
    old = signatures.signature(both.old, failure.was)
    new = signatures.signature(both.new, failure.now)
    keyword, call = failure.node, failure.scope.source.parents[failure.node]
    if not (old and new and isinstance(keyword, ast.keyword) and isinstance(call, ast.Call)):
        return None
    if new.more_named:  # it is refused out of sight, so only the old version names a successor
        new = replace(new, named=[*new.named, *(one for one in old.named if one != keyword.arg)])
    lines = range(call.lineno, (call.end_lineno or 0) + 1)
    here = [one for one in caught if one.file == failure.file and one.line in lines]
    if both.new.evaluate(call.func, failure.scope) != failure.now:
        call = ast.Call(call.func, [], call.keywords)  # only the keywords were passed on
    if not (fate := keywords.fate(call, keyword, old, new, here, both.old)):
        return None
    owner = both.old.evaluate(getattr(call.func, "value", call.func), failure.scope)
    if not fate.name and isinstance(owner, Instance) and not owner.exact:
        return None  # it may be of a subclass that does use the value
    if not _may(both, failure, change := Rename(keyword, fate.name)):
        return None
    method = "renamed keyword" if fate.name else "removed keyword"
    return Repair([change], method, fate.evidence)


def _references(failure: Failure) -> Iterator[tuple[ast.AST, Scope]]:
    """The expressions that will mean the successor."""
    node, source = failure.node, failure.scope.source
    if not isinstance(node, ast.alias):
        yield node, failure.scope
        return
    name = node.asname or node.name
    for one, scope in source.nodes:
        if isinstance(one, ast.Name) and one.id == name and scope.holder(name) is failure.scope:
            yield one, scope


def _follow(
    both: Comparison, failure: Failure, was: Thing, heir: Successor, caught: Sequence[Caught]
) -> list[Change] | None:
    """What the uses need so as to fit the successor; None if one of them cannot."""
    old, new = signatures.signature(both.old, was), signatures.signature(both.new, heir.thing)
    if failure.kind == "override":
        return [] if old and new and len(old.positional) == len(new.positional) else None
    parents, changes = failure.scope.source.parents, list[Change]()
    is_property = successors.is_member(failure) and not isinstance(heir.thing, Function | Class)
    if isinstance(was, Function) and is_property:
        return None
    if successors.is_member(failure) and isinstance(heir.thing, Function) and not old:
        return None  # a value became a method
    for node, _ in _references(failure):
        user = parents[node]
        if isinstance(user, ast.Call) and user.func is node:
            if heir.bare and (not old or _gives_options(user, old)):
                return None
            if (fitted := _fit(both, user, None if heir.bare else old, new, caught)) is None:
                return None
            changes += fitted
            if heir.raises and isinstance(parents[user], ast.Expr):
                changes.append(Raise(parents[user]))
                continue
        elif heir.bare or (isinstance(heir.thing, Function) and _was_data(both, failure)):
            return None
        lacks = isinstance(user, ast.Attribute) and both.new.find(heir.thing, user.attr) == []
        if heir.raises or (lacks and exists(_before(both, heir))):
            return None
    return changes


def _gives_options(call: ast.Call, old: Signature) -> bool:
    is_open = any(isinstance(one, ast.Starred) for one in call.args) or bool(call.keywords)
    return is_open or any(name in old.defaults for name in old.positional[: len(call.args)])


def _was_data(both: Comparison, failure: Failure) -> bool:
    """Whether the name stood for a value: a function that gives such a value is no successor."""
    values = [one.value for one in successors.trail(both, failure) if not one.imported]
    is_special = failure.member.startswith("__")
    return is_special or any(isinstance(one, ast.Constant | ast.Tuple | ast.Dict) for one in values)


def _fit(
    both: Comparison,
    call: ast.Call,
    old: Signature | None,
    new: Signature | None,
    caught: Sequence[Caught],
) -> list[Change] | None:
    if not new:
        return []
    changes: list[Change] = []
    given = list(call.keywords)
    for misfit in new.misfits(call):
        fate = (
            old
            and misfit.keyword
            and keywords.fate(call, misfit.keyword, old, new, caught, both.old)
        )
        if not (fate and fate.name and misfit.keyword):
            return None
        changes.append(Rename(misfit.keyword, fate.name))
        given[given.index(misfit.keyword)] = ast.keyword(fate.name, misfit.keyword.value)
    if old and _differs(call, old, new):
        return None
    return None if new.misfits(ast.Call(call.func, call.args, given)) else changes


def _differs(call: ast.Call, old: Signature, new: Signature) -> bool:
    """Whether a parameter that both have is now in another place, or has another default."""
    placed = old.positional[: len(call.args)]
    if any(
        name in new.positional and new.positional.index(name) != n for n, name in enumerate(placed)
    ):
        return True
    given = {*placed, *(one.arg for one in call.keywords)}
    became = dict(zip(old.positional, new.positional, strict=False))
    for name in old.defaults.keys() - given:
        now = new.defaults.get(name if name in new.named else became.get(name, ""))
        match old.defaults[name], now:
            case ast.Constant(value=a), ast.Constant(value=b) if a is not None and a != b:
                # In the same function, None may have come to stand for the old default.
                if b is not None or len({s.scope.name.split(".")[-1] for s in (old, new)}) > 1:
                    return True
    return False
