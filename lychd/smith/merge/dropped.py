"""Find, from the result alone, each line of a side that did not come through."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Literal

from lychd.smith.merge import versions
from lychd.smith.merge.diff import edits, lines, regions
from lychd.smith.merge.framing import BOM
from lychd.smith.merge.records import Dropped


def dropped_lines(base: str, ours: str, theirs: str, result: str) -> list[Dropped]:
    """Blank lines and line ends do not count."""
    old, mine, yours, new = (
        [line.rstrip("\r\n") for line in lines(text.removeprefix(BOM)) if line.strip()]
        for text in (base, ours, theirs, result)
    )
    return [*_lost("ours", old, mine, yours, new), *_lost("theirs", old, yours, mine, new)]


def _lost(
    side: Literal["ours", "theirs"], base: list[str], own: list[str], other: list[str],
    result: list[str],
) -> list[Dropped]:  # fmt: skip
    in_base, in_own, in_other, in_result = map(Counter, (base, own, other, result))
    changes = edits(base, own)
    written = [line for edit in changes for line in own[edit.first : edit.last]]
    # The same text elsewhere in the result must not hide a loss, so its place counts too.
    unplaced: Counter[str] = Counter()
    for at in regions(len(base), changes, edits(base, result), touching=True):
        unplaced.update(Counter(own[at.ours]) - Counter(result[at.theirs]))
    missing: Counter[str] = Counter()
    for line, count in Counter(written).items():
        expected = max(count, in_own[line] + in_other[line] - in_base[line])
        missing[line] = min(count, unplaced[line], expected - in_result[line])
    lost = []
    for line in written:
        if missing[line] > 0:
            missing[line] -= 1
            lost.append(line)
    why = _explainer(base, own, other, result) if lost else str
    return [Dropped(side, line, why(line)) for line in lost]


def _explainer(
    base: list[str], own: list[str], other: list[str], result: list[str]
) -> Callable[[str], str]:
    def squeezed(text: str) -> str:
        return re.sub(r"[\s,()\\]", "", text).replace("'", '"')

    known, present = set(own), set(result)
    restyled = {squeezed(line) for line in set(base) - known}
    fresh = [line for line in result if line not in known]
    layouts = {squeezed(line) for line in fresh}
    numbered = {versions.subject(line): line for line in set(fresh) & set(other) - set(base)}
    old_words = set(re.findall(r"\w+", "\n".join(base)))
    words = set(re.findall(r"\w+", "\n".join(fresh)))

    def why(line: str) -> str:
        if line in present:
            return "the result has it only at another place"
        if squeezed(line) in layouts:
            return "the result has it in another layout"
        if versions.is_raised(line, numbered.get(versions.subject(line), "")):
            return "the other side has the higher version"
        own_words = set(re.findall(r"\w+", line))
        if own_words - old_words <= words and 2 * len(own_words & words) >= len(own_words):
            return "merged with the other side's edit of this line"
        if squeezed(line) in restyled:
            return "an old line in a new layout or depth, which the result does not have"
        return "the result does not have it"

    return why
