"""Try the cheapest method first, and let no result out that the guard refuses."""

from collections.abc import Iterator
from typing import NamedTuple

from lychd.smith.merge import changelog, moves, plain, renames
from lychd.smith.merge.blocks import Blocks
from lychd.smith.merge.dropped import dropped_lines
from lychd.smith.merge.framing import Framing
from lychd.smith.merge.guard import compiled, fault
from lychd.smith.merge.kinds import Kind, kind_of
from lychd.smith.merge.python import Python
from lychd.smith.merge.records import Hunk, Merged, Pieces, Unsure
from lychd.smith.merge.requirements import Requirements
from lychd.smith.merge.tokens import PYTHON

MOST_CHARACTERS = 8_000_000
_SAME_LINES = "both sides changed the same lines"


class _Attempt(NamedTuple):
    pieces: Pieces
    methods: set[str]
    why: str  # if it has hunks


def merge(base: str, ours: str, theirs: str, path: str) -> Merged:
    """Merge the changes that `ours` and `theirs` each made to `base`; `path` gives the kind."""
    texts = (base, ours, theirs)
    if base in (ours, theirs) or ours == theirs:
        text = theirs if ours == base else ours
        return Merged(text, 0, [], [], "", plain.joined([text]))
    if why := _unfit(texts):
        return Merged(plain.marked([Hunk(*texts)]), 1, [], [], why, [Hunk(*texts)])
    framing = Framing.of(*texts)
    pieces, methods, why = _best(framing, texts, path)
    pieces = plain.joined(framing.restore(pieces))
    text, conflicts = plain.marked(pieces, framing.newline), plain.conflicts(pieces)
    if framing.converted:
        methods = methods | {"one side only reformatted"}
    return Merged(text, conflicts, sorted(methods), dropped_lines(*texts, text), why, pieces)


def _unfit(texts: tuple[str, ...]) -> str:
    if max(map(len, texts)) > MOST_CHARACTERS:
        return f"the file has more than {MOST_CHARACTERS:,} characters"
    if any("\0" in text for text in texts):
        return "the file is binary"
    if any("\r" in text and "\n" not in text for text in texts):
        return "a version of the file ends its lines with a bare carriage return"
    return ""


def _best(framing: Framing, texts: tuple[str, str, str], path: str) -> _Attempt:
    """The first whole result that passes; else what is left, and why."""
    base, ours, theirs = map(framing.remove, texts)
    by_lines = _Attempt(plain.by_lines(base, ours, theirs), set(), _SAME_LINES)
    partial, refusal = by_lines, ""
    for attempt in _attempts(kind_of(path), base, ours, theirs, by_lines):
        if plain.conflicts(attempt.pieces):
            partial = attempt
            continue
        text = plain.marked(framing.restore(attempt.pieces))
        if not (why := fault(*texts, text, path) or _doubt(texts, text, path, attempt)):
            return attempt._replace(why="")
        refusal = refusal or why
    if not refusal:
        return partial
    return _refused(base, ours, theirs, refusal)


def _refused(base: str, ours: str, theirs: str, why: str) -> _Attempt:
    pieces = plain.by_lines(base, ours, theirs)
    return _Attempt(
        pieces if plain.conflicts(pieces) else plain.one_hunk(base, ours, theirs), set(), why
    )


def _doubt(texts: tuple[str, str, str], result: str, path: str, attempt: _Attempt) -> str:
    """What these rules ask of themselves, beyond what is asked of any resolution."""
    kind = kind_of(path)
    if kind == "toml":
        from lychd.smith.merge import toml

        return toml.misplaced(*texts, result)
    if kind == "python" and attempt.methods and isinstance(error := compiled(result), SyntaxError):
        return f"this Python cannot compile the file: {error.msg}"
    return ""


def _attempts(
    kind: Kind, base: str, ours: str, theirs: str, by_lines: _Attempt
) -> Iterator[_Attempt]:
    """Of those with hunks, the last is what a person gets to see."""
    if kind == "python":
        yield from (
            one for one in _following(base, ours, theirs) if not plain.conflicts(one.pieces)
        )
        yield from _python(base, ours, theirs, by_lines)
        return
    yield by_lines
    if kind == "toml":
        from lychd.smith.merge.toml import Toml  # tomlkit is slow to import

        yield _by(Toml(), base, ours, theirs)
    elif kind == "requirements":
        yield _by(Requirements(), base, ours, theirs)
    elif kind == "changelog":
        yield _Attempt(changelog.merge(base, ours, theirs), {"changelog by entry"}, _SAME_LINES)
    elif kind == "lock":
        yield _refused(base, ours, theirs, "a lock file is not merged: lock again")


def _python(base: str, ours: str, theirs: str, by_lines: _Attempt) -> Iterator[_Attempt]:
    by_syntax = _by(Python(), base, ours, theirs)
    attempts = [by_syntax, by_lines]
    # Lines can merge cleanly and yet land in the wrong function, so syntax has the first word.
    if plain.conflicts(by_syntax.pieces) or (
        not plain.conflicts(by_lines.pieces)
        and len({PYTHON.form(plain.marked(one.pieces)) for one in attempts}) == 1
    ):
        attempts.reverse()
    yield from attempts
    if plain.conflicts(by_syntax.pieces):
        yield from _with_moves(base, ours, theirs)


def _by(rules: Blocks, base: str, ours: str, theirs: str, *methods: str) -> _Attempt:
    try:
        pieces = rules.merge(base, ours, theirs)
    except RecursionError:
        return _refused(base, ours, theirs, "the file is nested too deeply")
    except Unsure as unsure:
        return _refused(base, ours, theirs, str(unsure))
    return _Attempt(pieces, {*rules.methods, *methods}, next(iter(rules.reasons), ""))


def _following(base: str, ours: str, theirs: str) -> Iterator[_Attempt]:
    """Renames come first: lines can merge cleanly and still use a name that is gone."""
    base, theirs, by_ours = renames.follow(base, ours, theirs)
    base, ours, by_theirs = renames.follow(base, theirs, ours)
    if methods := {f"followed the rename of {rename}" for rename in by_ours + by_theirs}:
        by_lines = _Attempt(plain.by_lines(base, ours, theirs), set(), _SAME_LINES)
        for attempt in _python(base, ours, theirs, by_lines):
            yield attempt._replace(methods=attempt.methods | methods)


def _with_moves(base: str, ours: str, theirs: str) -> Iterator[_Attempt]:
    original = base
    base, ours = moves.follow(base, ours, theirs)
    base, theirs = moves.follow(base, theirs, ours)
    if base != original:
        attempt = _by(Python(), base, ours, theirs, "moved code")
        if not plain.conflicts(attempt.pieces):
            yield attempt
