"""Checks that every result must pass, whoever made it. Nothing here runs the merged code."""

import ast
import codecs
import io
import re
import tokenize
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from lychd.smith.merge import requirements
from lychd.smith.merge.diff import lines
from lychd.smith.merge.framing import BOM
from lychd.smith.merge.kinds import kind_of

_MARKER = re.compile(r"^\ufeff?(?:<{7,}|>{7,}|\|{7,})(?= |\r?$)|^={7}(?=\r?$)", re.MULTILINE)

_PROSE = re.compile(r"(?i:\.(md|markdown|rst|txt|adoc)|(^|/)change(s|_?log))$|(^|/)[A-Z]+$")


def fault(base: str, ours: str, theirs: str, result: str, path: str) -> str:
    """What is wrong with `result` that was not wrong with either side; "" if nothing."""
    kind = kind_of(path)
    if adds_markers(ours, theirs, result, path):
        return "conflict markers are left"
    if kind == "python":
        return _python_fault(ours, theirs, result) or _miscoded(base, (ours, theirs), result)
    if kind in ("toml", "lock"):
        from lychd.smith.merge.toml import values

        if isinstance(error := values(result), str):
            was_sound = all(isinstance(values(side), dict) for side in (ours, theirs))
            return f"the result is not valid TOML: {error}" if was_sound else ""
    return requirements.repeated(ours, theirs, result) if kind == "requirements" else ""


def adds_markers(ours: str, theirs: str, result: str, path: str) -> bool:
    markers = Counter(_MARKER.findall(result)) - Counter(_MARKER.findall(f"{ours}\n{theirs}"))
    if _PROSE.search(path) and kind_of(path) in ("text", "changelog"):
        del markers["======="]  # it also underlines a heading
    return bool(markers)


@lru_cache(maxsize=3)  # the result and both sides; each is asked for more than once
def compiled(text: str) -> ast.Module | SyntaxError:
    """The syntax tree, or why there is none."""
    source = text.encode(errors="surrogateescape")  # as bytes, so that a coding line counts
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compile(tree, "merged", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error) or "it is nested too deeply")
    return tree


def _python_fault(ours: str, theirs: str, result: str) -> str:
    tree = compiled(result)
    if isinstance(tree, SyntaxError):
        for side in map(compiled, (ours, theirs)):
            # A side may be written for a newer Python than this one.
            if isinstance(side, SyntaxError) and (side.msg, side.text) == (tree.msg, tree.text):
                return ""
        where = f" (line {tree.lineno})" if tree.lineno else ""
        return f"the result does not compile: {tree.msg}{where}"
    try:
        found = _findings(tree)
        for text in (ours, theirs):
            if found and isinstance(side := compiled(text), ast.Module):
                known = _findings(side)
                found = Counter({what: n for what, n in found.items() if n > known[what]})
    except RecursionError:
        return "the result is nested too deeply to check"
    return min(found, default="")


def _miscoded(base: str, sides: tuple[str, str], result: str) -> str:
    """Text that one side wrote in an encoding which the other has changed."""
    for side in sides:
        if not side.isascii() and (own := _encoding(side)) != _encoding(result):
            written = set(lines(side.removeprefix(BOM))) - set(lines(base.removeprefix(BOM)))
            if not all(line.isascii() for line in written & set(lines(result))):
                return f"one side wrote text in {own}, and the other changed the encoding"
    return ""


def _encoding(text: str) -> str:
    source = io.BytesIO(text.removeprefix(BOM).encode(errors="surrogateescape"))
    try:
        return codecs.lookup(tokenize.detect_encoding(source.readline)[0]).name
    except SyntaxError:
        return "an unknown encoding"


def _findings(tree: ast.Module) -> Counter[str]:
    from pyflakes import checker, messages

    undefined = (messages.UndefinedName, messages.UndefinedLocal, messages.UndefinedExport,
                 messages.ImportStarUsage)  # fmt: skip
    repeated = (messages.MultiValueRepeatedKeyLiteral, messages.MultiValueRepeatedKeyVariable)
    found = Counter(_voided(tree, ""))
    for message in checker.Checker(tree, withDoctest=False).messages:  # type: ignore[no-untyped-call]
        name = next(iter(message.message_args), "")
        if isinstance(message, undefined):
            found[f"the result leaves `{name}` undefined"] = 1
        elif isinstance(message, repeated):
            found[f"the result has the key `{name}` twice"] += 1
    return found


def _voided(scope: ast.Module | ast.stmt, prefix: str) -> Iterator[str]:
    """Code that other code in its block makes void."""
    for field in ("body", "orelse"):
        seen: dict[str, set[object]] = {}
        block = getattr(scope, field, [])
        if any(
            isinstance(one, ast.Return | ast.Raise | ast.Break | ast.Continue) for one in block[:-1]
        ):
            yield f"the result has code that is never reached in `{prefix[:-1] or 'the module'}`"
        for statement in block:
            for name, source in _bound(statement, isinstance(scope, ast.Module | ast.ClassDef)):
                if name in seen and source not in seen[name] and name not in ("_", "*"):
                    yield f"the result defines `{prefix}{name}` twice"
                seen.setdefault(name, set()).add(source)
            own = getattr(statement, "name", "")
            yield from _voided(statement, f"{prefix}{own}." if own else prefix)


def _bound(statement: ast.stmt, with_variables: bool) -> Iterator[tuple[str, object]]:
    """Names, each with where it comes from."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            marks = [ast.unparse(mark).split(".") for mark in statement.decorator_list]
            roles = [mark[-1] for mark in marks if mark[0] == statement.name]  # as in `x.setter`
            if not any(mark[-1] == "overload" for mark in marks):
                yield ".".join([statement.name, *roles]), statement
        case ast.Import() | ast.ImportFrom():
            module = getattr(statement, "level", 0), getattr(statement, "module", "")
            for alias in statement.names:
                yield alias.asname or alias.name, (module, alias.name)
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ) if with_variables:
            if not any(isinstance(used, ast.Name) and used.id == name for used in ast.walk(value)):
                yield name, statement
