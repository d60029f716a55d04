"""Where one side renamed something throughout a Python file, the other side's new uses follow."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from keyword import iskeyword
from typing import NamedTuple

from lychd.smith.merge.diff import edits, lines
from lychd.smith.merge.import_lines import names_in
from lychd.smith.merge.tokens import PYTHON, is_string

_WORD = re.compile(r"[^\W\d]\w*")
_FIELD = re.compile(r"\{\{|\{([^{}!:]*)")
_MOST_RENAMES = 40  # each costs a pass over the file
_OWNERS = {"self.", "cls."}
_BINDERS = ("def", "class", "as", "import", "for", "lambda")


class _Use(NamedTuple):
    name: str
    owner: str  # "self." in `self.name`; "=" for a keyword argument; else ""
    binds: bool
    start: int


def follow(base: str, mover: str, other: str) -> tuple[str, str, list[str]]:
    """The base and the other side with the mover's renames made in them; and those renames."""
    made = []
    for old, new, swapped in islice(_candidates(base, mover, other), _MOST_RENAMES):
        before, after = _uses(base, old), _uses(mover, new)
        theirs = _uses(other, old)
        owners = {use.owner for use in before}
        if re.search(rf"(?m)^[ \t]+(async )?def {old}\((self|cls)\b", base):
            owners |= _OWNERS
        if (
            not _uses(mover, old)
            and not _uses(base, new)
            and not _uses(other, new)
            and not _is_replaced(base, old, by_most=2 * swapped > len(before))
            and owners >= {use.owner for use in after}
            and (len(before) > 1 or re.search(rf"\b(def|class) {old}\b", base))
            and 0 < _bindings(before) == _bindings(after) >= _bindings(theirs)
            and all(use.owner in owners for use in theirs)  # else it may be something else's
        ):
            base, other = _renamed(base, before, new), _renamed(other, theirs, new)
            made.append(f"`{old}` to `{new}`")
    return base, other, made


def _candidates(base: str, mover: str, other: str) -> Iterator[tuple[str, str, int]]:
    """Words of the other side's new lines that the mover swapped for one new word; how often."""
    old_lines, new_lines = lines(base), lines(mover)
    known = set(old_lines)
    wanted = {word for line in lines(other) if line not in known for word in _WORD.findall(line)}
    wanted &= set(_WORD.findall(base))
    swaps: Counter[tuple[str, str]] = Counter()
    for start, end, first, last in edits(old_lines, new_lines):
        left = PYTHON.form("".join(old_lines[start:end]))
        if wanted.isdisjoint(left):
            continue
        right = PYTHON.form("".join(new_lines[first:last]))
        for edit in edits(left, right):
            if edit.end - edit.start == 1 == edit.last - edit.first:
                # A definition whose body went too is another definition.
                rewritten = left[edit.start - 1] in ("def", "class") and end - start > 1
                if not rewritten or 4 * (Counter(left) & Counter(right)).total() > 3 * len(left):
                    swaps[left[edit.start], right[edit.first]] += 1
    olds, news = (Counter(swap[at] for swap in swaps) for at in (0, 1))
    for old, new in sorted(swaps):
        plain = all(word.isidentifier() and not iskeyword(word) for word in (old, new))
        if plain and old in wanted and olds[old] == 1 == news[new]:
            yield old, new, swaps[old, new]


def _uses(text: str, name: str) -> list[_Use]:
    if name not in text:
        return []
    found, depth = [], 0
    tokens = [(match[2], match.start(2)) for match in PYTHON.spaced.finditer(text)]
    for at, (token, start) in enumerate(tokens[:-1]):
        depth += (token in "([{") - (token in ")]}")
        if token == name:
            previous, following = tokens[at - 1][0], tokens[at + 1][0]
            owner = tokens[at - 2][0] + "." if previous == "." else ""
            line = text[text.rfind("\n", 0, start) + 1 : start].lstrip()
            declared = line.startswith(("def ", "async def ", "from ", "import ")) and not owner
            assigned = following in ("=", ":") and not depth and line in ("", owner)
            keyword = following == "=" and depth and not declared
            binds = previous in _BINDERS or assigned or (declared and previous in "(,*")
            found.append(_Use(name, "=" if keyword else owner, binds, start))
        elif is_string(token) and name in token and re.match(r"[rR]?[fF]", token):
            for field in _FIELD.finditer(token):
                inside = _uses(field[1] or "", name)
                found += [_Use(name, use.owner, False, start + field.start(1) + use.start)
                          for use in inside]  # fmt: skip
    return found


def _is_replaced(base: str, name: str, *, by_most: bool) -> bool:
    """An import is renamed only if most uses say so; and `sha256` for `md5` is no rename."""
    return any(
        not (by_most and module) or module.partition(".")[0] in sys.stdlib_module_names
        for module, imported in names_in(base)
        if imported == name
    )


def _bindings(uses: list[_Use]) -> int:
    return sum(use.binds for use in uses)


def _renamed(text: str, uses: list[_Use], new: str) -> str:
    ends = [0, *(use.start + len(use.name) for use in uses)]
    starts = [*(use.start for use in uses), len(text)]
    return new.join(text[end:start] for end, start in zip(ends, starts, strict=True))
