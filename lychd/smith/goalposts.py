"""What a model's repair may not do, however well it tests. Each check raises Declined."""

import ast
import re
from collections import Counter
from os import fsencode
from pathlib import PurePosixPath

from lychd.codex import Codex
from lychd.smith.conflict import Declined
from lychd.smith.merge import Hunk, fault

_TESTS = re.compile(r"(^|/)(tests?|testing)/|(^|/)(test_[^/]*|[^/]*_tests?|tests?|conftest)\.py$")
_GATES = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|Makefile|"
    r"codex\.toml|(site|user)customize\.py|_?pytest\.py|[^/]*\.(lock|pth))$"
)
# With these, code can tell that it is being tested, or can end or skip the test.
_EVASIONS = re.compile(
    r"pytest|unittest|SkipTest|PYTEST_|LYCHD_(REPORT|ONLY)|/run/lychd|\b_?exit\(|SystemExit"
)


def is_off_limits(path: str, codex: Codex) -> bool:
    """Tests, and whatever decides which tests run."""
    commands = " ".join([codex.body.test, *(one.test for one in codex.extensions.values())])
    runners = {PurePosixPath(word) for word in re.split(r"[\s;&|'\"]+", commands)}
    return bool(_TESTS.search(path) or _GATES.search(path)) or PurePosixPath(path) in runners


def check_resolution(hunk: Hunk, resolution: str) -> None:
    for who, side, other in (
        ("upstream", hunk.ours, hunk.theirs),
        ("Local", hunk.theirs, hunk.ours),
    ):
        own = _words(side) - _words(hunk.base) - _words(other)
        is_ignored = resolution.split() in (other.split(), hunk.base.split())
        if is_ignored or not _mostly_in(own, _words(resolution) - _words(hunk.base)):
            raise Declined(f"the resolution drops the change that {who} made")
    _check_evasions(hunk.ours + hunk.theirs, resolution)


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


def _words(text: str) -> Counter[str]:
    """Comments do not count, or a side could be kept by commenting it out."""
    code = re.sub(r"(^|\s)#.*", "", text)
    return Counter(re.findall(r"\w+", code if code.strip() else text))


def _mostly_in(wanted: Counter[str], found: Counter[str]) -> bool:
    return not wanted or (wanted & found).total() * 2 > wanted.total()
