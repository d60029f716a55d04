"""A patch, file by file, for the page."""

import re
from dataclasses import dataclass
from itertools import groupby

MOST_LINES = 50_000  # on one page; the rest is a download

_KINDS = {"+": "added", "-": "removed", "@": "place"}


@dataclass(frozen=True)
class File:
    name: str
    runs: list[tuple[str, str]]  # lines of one kind, and that kind; so the page has few elements
    added: int
    removed: int
    is_shown: bool


def by_file(patches: dict[str, str]) -> list[File]:
    """Every file is listed, even past the limit."""
    found, total = [], 0
    for repository, patch in patches.items():
        for part in re.split(r"(?m)^diff --git ", patch.replace("\r\n", "\n"))[1:]:
            head, at, hunks = part.removesuffix("\n").partition("\n@@")
            title, *notes = head.split("\n")
            notes = [note for note in notes if not note.startswith(("index ", "--- ", "+++ "))]
            lines = (at + hunks).split("\n")[1:]
            shown = [("place", "\n".join(notes))] * bool(notes) + runs("\n".join(lines))
            added, removed = (sum(line[:1] == sign for line in lines) for sign in "+-")
            is_shown = total + len(lines) <= MOST_LINES
            total += len(lines) * is_shown
            found.append(File(f"{repository}: {_name(title)}", shown, added, removed, is_shown))
    return found


def runs(diff: str) -> list[tuple[str, str]]:
    kinds = groupby(diff.split("\n"), lambda line: _KINDS.get(line[:1], "same"))
    return [(kind, "\n".join(run)) for kind, run in kinds if diff]


def _name(title: str) -> str:
    same = re.fullmatch(r'"?a/(.*?)"? "?b/\1"?', title)
    return same[1] if same else title
