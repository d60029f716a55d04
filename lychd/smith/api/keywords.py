"""What became of a keyword argument that a function no longer takes."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lychd.smith.api import notices, syntax
from lychd.smith.api.lookalikes import shape
from lychd.smith.api.records import Caught
from lychd.smith.api.scopes import Scope
from lychd.smith.api.signatures import Signature
from lychd.smith.api.syntax import Def, dotted, mentions
from lychd.smith.api.things import Function
from lychd.smith.api.world import World

_MAY_ACT = ast.Call | ast.Await | ast.NamedExpr | ast.Yield | ast.YieldFrom


@dataclass(frozen=True)
class Fate:
    name: str  # empty: the argument is to be removed
    evidence: str


def fate(
    call: ast.Call,
    keyword: ast.keyword,
    old: Signature,
    new: Signature,
    caught: Sequence[Caught],
    past: World,
) -> Fate | None:
    name = keyword.arg or ""
    node = _handler(past, old.scope, name)
    placed = len(call.args)
    if any(isinstance(one, ast.Starred) for one in call.args):
        placed = len(old.positional)
    # The arguments given by position must still reach the parameters that they did.
    for was, now in zip(old.positional[:placed], new.positional, strict=False):
        if was != now and (was in new.named or now in old.named):
            return None
    taken = {*new.positional[: len(call.args)], *(one.arg for one in call.keywords)}
    said = [text for one in (node, old.scope.node) for text in _notices(one, name, caught)]
    for found in (_assigned(node, name, new), _noticed(said, name, new), _alike(name, old, new)):
        if fates := {one.name: one for one in found}:
            (first, *others) = fates.values()
            unsure = others or first.name in taken or _converts(node, name, first.name)
            return None if unsure else first
    if _is_ignored(old, name) and not any(isinstance(n, _MAY_ACT) for n in ast.walk(keyword)):
        told = f', and says: "{said[0]}"' if said else ""
        return Fate("", f"the old version made no use of its value{told}")
    return None


def _handler(past: World, scope: Scope, name: str) -> ast.AST:
    """The function that deals with the keyword: this one, or a helper that it only hands it to."""
    parents = scope.source.parents
    match [parents[one] for one in ast.walk(scope.node) if dotted(one) == name]:
        case [ast.keyword(arg=passed) as one] if passed == name:
            call = parents[one]
            helper = past.evaluate(call.func, scope) if isinstance(call, ast.Call) else None
            if isinstance(helper, Function):
                return helper.scope.node
    return scope.node


def _notices(node: ast.AST, name: str, caught: Sequence[Caught]) -> Iterator[str]:
    texts = [text for text, _ in notices.warnings_in(node)]
    for one in syntax.statements(node):
        if isinstance(one, ast.If) and mentions(ast.unparse(one.test), name):
            texts += [f"{name}: {text}" for text, _ in notices.warnings_in(one)]
    texts += [ast.unparse(one) for one in getattr(node, "decorator_list", ())]
    texts += [*(one.message for one in caught), *notices.paragraphs(node)]
    return (text[: notices.TEXT_KEPT] for text in texts if mentions(text, name))


def _noticed(said: list[str], name: str, new: Signature) -> Iterator[Fate]:
    for text in said:
        offered = [one for names in notices.suggested(text) for one in names]
        # In a decorator: `old="new"`, `{"old": "new"}` or `("old", "new")`.
        offered += re.findall(rf"\b{name}'?(?:=|: |, (?:\w+=)?)'(\w+)'", text)
        if found := [one for one in offered if one in new.named]:
            yield from (Fate(one, f'the old version says: "{text}"') for one in found)
            return


def _is_value_of(node: ast.expr, name: str) -> bool:
    """Whether this is the argument itself: `name`, or `kwargs.pop("name")` and the like."""
    match node:
        case ast.Call(ast.Attribute(attr="pop" | "get"), [key, *_]) | ast.Subscript(slice=key):
            return syntax.string(key) == name
        case ast.IfExp(body=first, orelse=second) | ast.BoolOp(ast.Or(), [first, second]):
            return _is_value_of(first, name) or _is_value_of(second, name)
    return dotted(node) == name


def _assignments(node: ast.AST, name: str) -> Iterator[tuple[str, ast.expr]]:
    for one in syntax.statements(node):
        if isinstance(one, ast.Assign) and mentions(ast.unparse(one.value), name):
            yield syntax.last_name(one.targets[0]), one.value


def _assigned(node: ast.AST, name: str, new: Signature) -> Iterator[Fate]:
    given = [one.arg for one in syntax.parameters(node)] if isinstance(node, Def) else []
    for other, value in _assignments(node, name):
        if other in new.named and other in given and _is_value_of(value, name):
            yield Fate(other, f"the old version passed it on as `{other}`")


def _converts(node: ast.AST, name: str, successor: str) -> bool:
    """Whether the successor means something else: another unit, say, or the opposite."""
    for one in syntax.statements(node):
        if isinstance(one, ast.If) and syntax.reads(one.test, name):
            for inner in one.body:
                match inner:
                    case ast.Assign([ast.Name(id=other)], ast.Constant()) if other == successor:
                        return True
    scaled = {
        dotted(side)
        for one in ast.walk(node)
        if isinstance(one, ast.BinOp) and isinstance(one.op, ast.Mult | ast.Div | ast.FloorDiv)
        for side in (one.left, one.right)
    }
    if name in scaled and successor not in scaled and mentions(ast.unparse(node), successor):
        return True
    values = (value for other, value in _assignments(node, name) if other == successor)
    return not all(_is_value_of(value, name) for value in values)


def _roles(signature: Signature, name: str) -> list[str]:
    """The innermost statements, and the conditions, in which a parameter is read."""
    node, renamed = signature.scope.node, {name: "#", f"_{name}": "#"}
    if isinstance(node, ast.ClassDef):  # a dataclass's field is told by its place and its type
        field = signature.scope.bindings[name][0].annotation
        return [
            f"{signature.named.index(name)} of {len(signature.named)} {field and ast.dump(field)}"
        ]
    parents, found = signature.scope.source.parents, []
    for one in ast.walk(node):
        if isinstance(one, ast.Name) and one.id == name:
            part: ast.AST = one
            while isinstance(parents[part], ast.expr | ast.comprehension):
                part = parents[part]
            whole = parents[part]
            if isinstance(whole, ast.keyword):
                found.append(f"{syntax.last_name(parents[whole])} {shape(whole, renamed)}")
            else:
                # A condition is told by what it guards: another flag may mean the opposite.
                shown = [part, whole.body[0]] if isinstance(whole, ast.If) else [part]
                shown = shown if hasattr(whole, "body") else [whole]
                found.append(" ".join(shape(each, renamed) for each in shown))
    return sorted(found)


def _readings(signature: Signature, name: str) -> set[str]:
    """The expressions in which a class reads the field that is named after a parameter."""
    scope, renamed = signature.scope, {name: "#", f"_{name}": "#"}
    owner = scope.node if isinstance(scope.node, ast.ClassDef) else scope.source.parents[scope.node]
    found = set()
    for one in ast.walk(owner) if isinstance(owner, ast.ClassDef) else ():
        if isinstance(one, ast.Attribute) and one.attr in renamed and isinstance(one.ctx, ast.Load):
            user = scope.source.parents[one]
            found.add(shape(user.body[0] if isinstance(user, ast.If) else user, renamed))
    return found


def _alike(name: str, old: Signature, new: Signature) -> Iterator[Fate]:
    if name not in old.named or not (roles := _roles(old, name)):
        return
    gone = {one: "?" for one in old.named if one not in new.named}
    added = [one for one in new.named if one not in old.named]
    for other in added:
        defaults = {
            shape(d, {}) if d else "" for d in (old.defaults.get(name), new.defaults.get(other))
        }
        # Parameters that were renamed along with it may stand in the same statements.
        blank = re.compile("|".join(rf"\b{one}\b" for one in (*gone, *added)))
        before, after = ([blank.sub("?", r) for r in rs] for rs in (roles, _roles(new, other)))
        # Any two parameters look alike if they are only stored: see what is done with the fields.
        read = _readings(old, name)
        if len(defaults) == 1 and before == after and (not read or read & _readings(new, other)):
            yield Fate(other, f"the new version uses `{other}` exactly as the old used `{name}`")


def _is_ignored(old: Signature, name: str) -> bool:
    node = old.scope.node
    if not isinstance(node, Def) or old.wrappers:
        return False
    work = syntax.work(node.body)
    if all(isinstance(one, ast.Raise) for one in work) and not [*notices.warnings_in(node)]:
        return False  # a placeholder: what overrides it may well use the argument
    holder = name if name in old.named or not node.args.kwarg else node.args.kwarg.arg
    return not any(syntax.reads(one, word) for one in work for word in (holder, "locals", "vars"))
