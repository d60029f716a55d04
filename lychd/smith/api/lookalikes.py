"""Where upstream gave no notice: find the old definition again, under a new name or elsewhere."""

import ast
import re
from collections.abc import Iterator
from itertools import islice

from lychd.smith.api import syntax
from lychd.smith.api.comparison import Comparison
from lychd.smith.api.modules import Module
from lychd.smith.api.scopes import Binding
from lychd.smith.api.syntax import Def
from lychd.smith.api.things import Class, Instance, Thing, exists
from lychd.smith.api.uses import Failure
from lychd.smith.api.world import World

MODULES_SEARCHED = 5000
_NO_MEANING = {"annotation", "returns", "type_comment", "ctx", "kind"}


def members(world: World, owner: Thing) -> Iterator[tuple[str, Binding]]:
    tables = []
    if isinstance(owner, Module) and owner.source:
        tables = [owner.source.scope.bindings]
    elif isinstance(owner, Class | Instance):
        scopes = world.ancestry(owner if isinstance(owner, Class) else owner.of).scopes
        tables = [table for scope in scopes for table in (scope.bindings, scope.fields)]
    for table in tables:
        yield from ((name, bound[0]) for name, bound in table.items() if not bound[0].imported)


def shape(node: ast.AST, renamed: dict[str, str]) -> str:
    """Code as text, less its docstrings and annotations, with some names replaced."""

    def show(value: object) -> str:
        if isinstance(value, list):
            said = [v for v in value if not (isinstance(v, ast.Expr) and syntax.string(v.value))]
            return f"[{','.join(show(v) for v in said if not isinstance(v, ast.Pass))}]"
        if isinstance(value, ast.Constant):
            return repr(value.value)
        if isinstance(value, ast.AST):
            fields = (show(v) for field, v in ast.iter_fields(value) if field not in _NO_MEANING)
            return f"{type(value).__name__}({','.join(fields)})"
        return renamed.get(str(value), str(value))

    return show(node)


def _fingerprint(name: str, binding: Binding) -> str:
    node = binding.node
    if isinstance(node, Def):  # the names of parameters and variables do not matter
        local = binding.scope.child(node).bindings
        renamed = {one: f"#{n}" for n, one in enumerate(local) if not local[one][0].imported}
        return shape(node, renamed | {name: "#"})
    if isinstance(node, ast.ClassDef):
        return shape(node, {name: "#"})
    return shape(binding.value, {name: "#"}) if binding.value else ""


def _parts(binding: Binding) -> set[str]:
    inner = binding.scope.child(binding.node).bindings
    own = {getattr(binding.node, "name", ""): "#"}
    return {shape(bound[0].node, own | {name: "#"}) for name, bound in inner.items()}


def _is_telling(binding: Binding) -> bool:
    """Whether there is enough code that a match is no accident."""
    node = binding.node
    if isinstance(node, Def | ast.ClassDef):
        work = [one for one in syntax.work(node.body) if not isinstance(one, ast.Raise)]
        plain = [one for one in work if isinstance(one, ast.Return) and _is_plain(one.value)]
        return work != plain
    return not _is_plain(binding.value)


def _is_plain(value: ast.expr | None) -> bool:
    if value is None or isinstance(value, ast.Name):
        return True
    return not isinstance(value, ast.BinOp) and len(ast.unparse(value)) < 8


def likeness(both: Comparison, name: str, old: Binding, other: str, new: Binding) -> str:
    """Why `new` is `old` again; nothing if it is not."""
    if (mark := _fingerprint(name, old)) and mark == _fingerprint(other, new):
        noted = syntax.docstring(old.node)
        words, others = (set(one.lower().strip("_").split("_")) for one in (name, other))
        if _is_telling(old) or name == other or (noted and noted == syntax.docstring(new.node)):
            return "the same body" if not old.value else "the same value"
        if _took_its_place(both, old, name, other):
            return "the same definition, used in the same places"
        return "the same value" if old.value and (words < others or others < words) else ""
    if isinstance(old.node, ast.ClassDef) and isinstance(new.node, ast.ClassDef):
        was, now = (set(one.scope.child(one.node).bindings) for one in (old, new))
        if name == other and len(was & now) * 2 > len(was):
            return "the same name and most of the same members"
        bases = [[syntax.last_name(base) for base in one.bases] for one in (old.node, new.node)]
        if name == other and bases[0] == bases[1] and set(bases[0]) - {"object"}:
            return "the same name and base classes"
        shared = _parts(old) & _parts(new)
        if len(shared) > 1 and len(shared) * 3 >= len(was) * 2:
            return "most of the same methods"
    elif isinstance(old.node, Def) and isinstance(new.node, Def):
        before, after = ([one.arg for one in syntax.parameters(n)] for n in (old.node, new.node))
        if name == other and before == after[: len(before)]:
            return "the same name and parameters"
        noted = syntax.docstring(old.node)
        same = before == after and noted == syntax.docstring(new.node)
        if same and _took_its_place(both, old, name, other):
            return "the same parameters, used in the same places"
    return ""


def _lines_with(world: World, binding: Binding, name: str) -> set[bytes]:
    word, found = name.encode(), set()
    defines = re.compile(rb"((async )?def |class |self\.)?%b(\(.*:| *[:=])" % word)
    for module in islice(
        world.finder.below(binding.scope.source.name.split(".")[0]), MODULES_SEARCHED
    ):
        if module.data and word in module.data:
            lines = (line.strip() for line in module.data.splitlines() if word in line)
            found |= {line for line in lines if not defines.match(line)}
    return found


def _took_its_place(both: Comparison, old: Binding, name: str, other: str) -> bool:
    """Whether a line that used the old name is there again with the new one."""
    word = re.compile(rb"\b%b\b" % name.encode())
    lines = [line for line in _lines_with(both.old, old, name) if word.search(line)]
    used = [line for line in lines if not re.match(rb"from |import |__all__|\W*\w+\W*$", line)]
    return bool(
        {word.sub(other.encode(), line) for line in used} & _lines_with(both.new, old, other)
    )


def is_called(both: Comparison, failure: Failure) -> bool:
    """Whether the old version itself called a method."""
    bound = both.old.find(failure.was, failure.member) or []
    call = re.compile(rb"\.%b\(" % failure.member.encode())
    lines = _lines_with(both.old, bound[0], failure.member) if bound else ()
    return any(
        call.search(line) and not re.search(rb"[`'\"]\S*" + call.pattern, line) for line in lines
    )


def changed_modules(both: Comparison, home: str) -> Iterator[Module]:
    """The new version's modules that differ from the old, where code from `home` may have gone."""
    top, old, new = home.partition(".")[0], both.old.finder, both.new.finder
    roots = [root for root in new.env.roots if new.env.standard not in (root, root.parent)]
    names = [top]
    for root in roots:
        listed = new.listed("", [root])
        is_project = top in listed and root.name != "site-packages"
        names += [name for name in listed if is_project or not old.find(name)]
    found = (module for name in dict.fromkeys(names) for module in new.below(name))
    for module in islice(found, MODULES_SEARCHED):
        was = old.find(module.name)
        if module.data and not (was and was.data == module.data):
            yield module


def elsewhere(both: Comparison, name: str, old: Binding) -> Iterator[tuple[Module, str, Binding]]:
    """New definitions in any module that may be this one: by name, or by the words in it."""
    body = getattr(old.node, "body", [])
    words = {syntax.last_name(node) for one in syntax.work(body) for node in ast.walk(one)}
    local = old.scope.child(old.node).bindings if body else {}
    rare = [word.encode() for word in sorted(words - {name, *local}, key=len)[-3:]]
    home = old.scope.source.name
    for module in changed_modules(both, home):
        data = module.data or b""
        alike = bool(body) and _is_telling(old) and all(word in data for word in rare)
        if alike or name.encode() in data or module.name == home:
            was = both.old.finder.find(module.name)
            for other, new in members(both.new, module):
                if (alike or other == name or module.name == home) and not _defines(was, other):
                    yield module, other, new


def _defines(module: Module | None, name: str) -> bool:
    bound = module.source.scope.bindings.get(name, []) if module and module.source else []
    return any(not one.imported for one in bound)


def definers(world: World, package: str, name: str) -> Iterator[Module]:
    for module in islice(world.finder.below(package), MODULES_SEARCHED):
        if name.encode() in (module.data or b"") and _defines(module, name):
            yield module


def folded_into(both: Comparison, old: Module) -> str:
    """A module's package, if that has gained names of the module and lacks none of them."""
    package = old.name.rpartition(".")[0]
    names = [name for name, _ in members(both.old, old) if not name.startswith("_")]
    was, now = (
        [exists(world.imported(package, name)) for name in names] for world in (both.old, both.new)
    )
    return package if all(now) and was != now else ""


def modules_like(both: Comparison, old: Module) -> list[Module]:
    """New modules that have most of an old one's definitions."""
    was = {name: _fingerprint(name, binding) for name, binding in members(both.old, old)}
    found = []
    for module in changed_modules(both, old.name):
        if not both.old.finder.find(module.name) and any(
            n.encode() in (module.data or b"") for n in was
        ):
            now = {name: _fingerprint(name, one) for name, one in members(both.new, module)}
            same = was.items() & now.items()
            if same and len(was.keys() & now.keys()) * 2 >= len(was):
                found.append(module)
    return found
