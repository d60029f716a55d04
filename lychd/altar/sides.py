"""A resolved conflict as four columns: the base, both sides, and the result."""

from dataclasses import dataclass

from lychd.records import Repair
from lychd.smith.merge.diff import Edit, edits, regions
from lychd_crypt import trees
from lychd_crypt.dream import Dream

TITLES = ("Base", "Upstream", "Local", "Result")
CONTEXT = 3  # lines
MOST_LINES = 2000  # of one column


@dataclass(frozen=True)
class Column:
    title: str
    lines: list[tuple[str, str]]  # each with its kind: same, added, dropped or place


def columns(dream: Dream, repair: Repair) -> list[Column]:
    """Of the stretches that both sides changed, or from which a line was dropped."""
    texts = [trees.text(dream, blob).replace("\r\n", "\n").split("\n") for blob in repair.blobs]
    base, changes = texts[0], [edits(texts[0], text) for text in texts]
    lost = [_dropped(repair, title) for title in TITLES]
    stretches = [
        (max(at.base.start - CONTEXT, 0), min(at.base.stop + CONTEXT, len(base)))
        for at in regions(len(base), changes[1], changes[2], touching=True)
        if base[at.base] not in (ours := texts[1][at.ours], theirs := texts[2][at.theirs])
        or any(line.rstrip() in lost[1] | lost[2] for line in (*ours, *theirs))
    ]
    return [
        Column(title, _excerpt(text, own, stretches or [(0, len(base))], dropped))
        for title, text, own, dropped in zip(TITLES, texts, changes, lost, strict=True)
    ]


def _dropped(repair: Repair, title: str) -> set[str]:
    said = (line.rpartition("  (")[0].partition(": ") for line in repair.dropped)
    return {text for side, _, text in said if side.lower() == title.lower()}


def _excerpt(
    text: list[str], changes: list[Edit], stretches: list[tuple[int, int]], dropped: set[str]
) -> list[tuple[str, str]]:
    new = {number for edit in changes for number in range(edit.first, edit.last)}
    wanted: set[int] = set()
    for start, end in stretches:
        wanted.update(range(_moved(changes, start, late=False), _moved(changes, end, late=True)))
    lines = []
    for number in sorted(wanted)[:MOST_LINES]:
        if number - 1 not in wanted:
            lines.append(("place", f"line {number + 1}"))
        kind = "dropped" if text[number].rstrip() in dropped else "added"
        lines.append((kind if number in new else "same", text[number]))
    return lines + [("place", "and more: see the diff")] * (len(wanted) > MOST_LINES)


def _moved(changes: list[Edit], position: int, *, late: bool) -> int:
    """Where a place of the base is after the changes; within one, at its start or its end."""
    shift = 0
    for edit in changes:
        if edit.start > position:
            break
        if edit.end >= position:
            return edit.last if late else edit.first
        shift = edit.last - edit.end
    return position + shift
