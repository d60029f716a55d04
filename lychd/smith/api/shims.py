"""Old definitions that only hand on to their successor, and whether they change anything."""

import ast
import re

from lychd.smith.api import signatures, syntax
from lychd.smith.api.scopes import Binding
from lychd.smith.api.signatures import Signature
from lychd.smith.api.syntax import Def, dotted
from lychd.smith.api.world import World


def final_call(node: ast.AST) -> ast.Call | None:
    """The call whose result a function returns or raises at its end."""
    match syntax.work(node.body)[-1:] if isinstance(node, Def) else []:
        case [ast.Return(value=last) | ast.Raise(exc=last) | ast.Expr(value=last)]:
            last = last.value if isinstance(last, ast.Await) else last
            return last if isinstance(last, ast.Call) else None
    return None


def raises(node: ast.AST) -> bool:
    return isinstance(node, Def) and isinstance([None, *syntax.work(node.body)][-1], ast.Raise)


def hands_on(world: World, binding: Binding) -> bool:
    """Whether the final call gets the function's own arguments, in their order and no others."""
    node, call = binding.node, final_call(binding.node)
    if not (call and isinstance(node, Def)):
        return False
    scope = binding.scope.child(node)
    given = [one.arg for one in syntax.parameters(node)]
    if (
        dotted(call.func).partition(".")[0] in given[:1]
        or syntax.last_name(getattr(call.func, "value", None)) == "super"
    ):
        given = given[1:]
    takes = signatures.signature(world, world.evaluate(call.func, scope))
    places, defaults = (takes.positional, takes.defaults) if takes else ([], {})
    if _does_more(node, given):
        return False
    passed = [dotted(one.value if isinstance(one, ast.Starred) else one) for one in call.args]
    if passed != given[: len(passed)]:
        return False
    by_place = [one.arg for one in (*node.args.posonlyargs, *node.args.args) if one.arg in given]
    for one in call.keywords:
        name, default = dotted(one.value), defaults.get(one.arg or "")
        if name in by_place and one.arg in places and by_place.index(name) != places.index(one.arg):
            return False
        if name in given and one.arg in given and name != one.arg:
            return False
        if name not in given and not (default and ast.dump(default) == ast.dump(one.value)):
            return False
        passed.append(name)
    # Under a condition, an argument is brought into shape; always, it is given another meaning.
    changed = any(one.node in node.body for name in given for one in scope.bindings[name])
    return not changed and all(name in passed for name in given if syntax.reads(node, name))


def _does_more(node: Def, given: list[str]) -> bool:
    """Whether a function has another way out, or changes an argument in place."""
    last = syntax.work(node.body)[-1]
    for one in syntax.statements(node):
        match one:
            case _ if one is last:
                continue
            case ast.Return():
                return True
            case ast.Expr(ast.Call(ast.Attribute(owner))) | ast.Assign([ast.Subscript(owner)]):
                if dotted(owner) in given:
                    return True
    return False


def _is_wrapped(node: Def, successor: Signature | None) -> bool:
    """Whether a decorator that the successor lacks may change what the function does."""
    shared = successor.wrappers if successor else ()
    return any(
        one not in shared and not re.search("deprecat|warn|removed|property|wraps|doc", one, re.I)
        for one in signatures.wrappers(node)
    )


def _only_calls_super(method: ast.stmt) -> bool:
    if not isinstance(method, Def) or len(syntax.work(method.body)) != 1:
        return False
    call = final_call(method)
    if not call or ast.unparse(call.func) != f"super().{method.name}":
        return False
    passed = ", ".join(map(ast.unparse, [*call.args, *call.keywords]))
    return bool(re.fullmatch(r"\*\w+, \*\*\w+", passed)) and len(syntax.parameters(method)) == 3


def target(world: World, binding: Binding) -> ast.expr | None:
    """What a definition is no more than another name for."""
    node = binding.node
    if isinstance(node, ast.ClassDef):
        own = [one for one in syntax.work(node.body) if not _only_calls_super(one)]
        if len(node.bases) == 1 and not own and "eprecat" in ast.dump(node):
            return node.bases[0]
    elif isinstance(node, Def):
        call = final_call(node)
        if call and len(syntax.work(node.body)) == 1 and hands_on(world, binding):
            successor = world.evaluate(call.func, binding.scope.child(node))
            return None if _is_wrapped(node, signatures.signature(world, successor)) else call.func
    elif isinstance(binding.value, ast.Call) and syntax.is_warning(binding.value):
        named = [one for one in binding.value.args if dotted(one) and "Warning" not in dotted(one)]
        return named[0] if len(named) == 1 else None
    return binding.value if dotted(binding.value) else None


def adapts(world: World, binding: Binding, successor: str) -> bool:
    """Whether the old function used its successor, but did something to arguments or result."""
    node = binding.node
    if not isinstance(node, Def):
        return False
    calls = [one for statement in syntax.work(node.body) for one in ast.walk(statement)]
    uses = [
        one for one in calls if isinstance(one, ast.Call) and syntax.last_name(one) == successor
    ]
    return bool(uses) and not (uses == [final_call(node)] and hands_on(world, binding))


def is_called_an_alias(binding: Binding, successor: str) -> bool:
    """Whether upstream says that the two are the same, and hands on the required arguments."""
    node, call = binding.node, final_call(binding.node)
    if not (call and isinstance(node, Def)):
        return False
    required = [one.arg for one in node.args.args[: len(node.args.args) - len(node.args.defaults)]]
    passed = [dotted(call.func).partition(".")[0], *map(dotted, call.args)]
    said = re.search(rf"alias (of|for) \S*\b{successor}\b", syntax.docstring(node), re.I)
    return bool(said) and required in (passed, passed[1:])
