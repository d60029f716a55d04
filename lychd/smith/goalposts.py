"""What a model's repair may not do, however well it tests. Each check raises Declined."""

import ast
import re
from collections import Counter
from difflib import SequenceMatcher
from os import fsencode
from pathlib import PurePosixPath

from lychd.codex import Codex
from lychd.smith.conflict import Declined
from lychd.smith.merge import Hunk, fault

TESTS = re.compile(r"(^|/)(tests?|testing)/|(^|/)(test_[^/]*|[^/]*_tests?|tests?|conftest)\.py$")
_GATES = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|Makefile|"
    r"codex\.toml|(site|user)customize\.py|_?pytest\.py|[^/]*\.(lock|pth))$"
    r"|(^|/)\.lychd/"  # wards and ceremonies
)
# With these, code can tell that it is being tested, or can end or skip the test.
_EVASIONS = re.compile(
    r"pytest|unittest|SkipTest|PYTEST_|LYCHD_(REPORT|ONLY)|/run/lychd|\b_?exit\(|SystemExit"
)


def is_off_limits(path: str, codex: Codex) -> bool:
    """Tests, and whatever decides which tests run."""
    commands = " ".join([codex.body.test, *(one.test for one in codex.extensions.values())])
    runners = {PurePosixPath(word) for word in re.split(r"[\s;&|'\"]+", commands)}
    return bool(TESTS.search(path) or _GATES.search(path)) or PurePosixPath(path) in runners


def check_resolution(hunk: Hunk, resolution: str) -> None:
    base, ours, theirs, result = map(_tokens, (hunk.base, hunk.ours, hunk.theirs, resolution))
    for who, side, other in (("upstream", ours, theirs), ("Local", theirs, ours)):
        is_ignored = side != other != base != side and result in (other, base)
        if is_ignored or not _has_each_edit(base, side, other, result):
            raise Declined(f"the resolution drops the change that {who} made")
    for word, what in (("assert", "an assertion"), ("def", "a function"), ("class", "a class")):
        was, one, other_one = (side.count(word) for side in (base, ours, theirs))
        if result.count(word) < min(max(one, other_one), one + other_one - was):
            raise Declined(f"the resolution removes {what}")
    _check_evasions(hunk.ours + hunk.theirs, resolution)


def _has_each_edit(base: list[str], side: list[str], other: list[str], result: list[str]) -> bool:
    """Most of what each edit of a side adds must be there, or of what it deletes, gone."""
    was, own, now = Counter(base), Counter(side), Counter(result)
    for _, a, b, c, d in SequenceMatcher(None, base, side, autojunk=False).get_opcodes():
        added, deleted = Counter(side[c:d]) & (own - was), Counter(base[a:b]) & (was - own)
        if not _mostly_in(added, now - was):
            return False
        if not added and not _mostly_in(deleted, (was | Counter(other)) - now):
            return False
    return True


def check_edit(path: str, base: str, upstream: str, before: str, after: str) -> None:
    """`base` and `upstream` are the file in its upstream's old and new commit; else empty."""
    if wrong := fault(before, before, before, after, path):
        raise Declined(f"{path}: {wrong}")
    _check_evasions(before, after)
    if not _mostly_in(_words(before) - _words(upstream), _words(after) - _words(upstream)):
        raise Declined(f"the edit takes most of the local code out of {path}")
    lost = Counter(before.split("\n")) - Counter(after.split("\n"))
    if lost & (Counter(upstream.split("\n")) - Counter(base.split("\n"))):
        raise Declined(f"the edit undoes a change that upstream made to {path}")
    for kind, what in ((ast.Assert, "an assertion"), (_DEFINITIONS, "a function or class")):
        if _count(after, kind) < _count(before, kind):
            raise Declined(f"the edit removes {what} from {path}")


_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def _count(source: str, kinds: type | tuple[type, ...]) -> int:
    try:
        return sum(isinstance(node, kinds) for node in ast.walk(ast.parse(fsencode(source))))
    except (SyntaxError, ValueError, RecursionError):
        raise Declined("the file cannot be parsed") from None


def _check_evasions(before: str, after: str) -> None:
    added = Counter(m[0] for m in _EVASIONS.finditer(after))
    if new := added - Counter(m[0] for m in _EVASIONS.finditer(before)):
        raise Declined(f"the repair brings in `{min(new)}`, which could evade a test")


def _tokens(text: str) -> list[str]:
    """Comments do not count, or a side could be kept by commenting it out."""
    code = re.sub(r"(^|\s)#.*", "", text)
    return re.findall(r"\w+|[<>=!]=|[-+*/%<>|&^~]+", code if code.strip() else text)


def _words(text: str) -> Counter[str]:
    return Counter(_tokens(text))


def _mostly_in(wanted: Counter[str], found: Counter[str]) -> bool:
    return not wanted or (wanted & found).total() * 2 > wanted.total()
