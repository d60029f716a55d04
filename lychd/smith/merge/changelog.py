"""The rule for changelogs: entries that both sides added at one place are all kept."""

import re

from lychd.smith.merge import plain
from lychd.smith.merge.diff import pick, stretches
from lychd.smith.merge.records import Hunk, Pieces, Unsure

_BULLET = r"[ \t]*[-*+] "
_UNDERLINE = r"[-=~^]{3,}[ \t\r]*\n"
_HEADING = re.compile(rf"#+ .*\n|\S.*\n{_UNDERLINE}")
_ENTRY = re.compile(rf"{_HEADING.pattern}|{_BULLET}.*\n(?:(?!{_BULLET})[ \t]+\S.*\n)*|.*\n")


def merge(base: str, ours: str, theirs: str) -> Pieces:
    pieces: Pieces = []
    for old, mine, yours in stretches(*map(_ENTRY.findall, (base, ours, theirs)), touching=False):
        try:
            pieces.append(pick((old, mine, yours)))
        except Unsure:
            pieces.append(Hunk(old, mine, yours) if old else _both(mine, yours))
    return plain.joined(pieces)


def _both(ours: str, theirs: str) -> str:
    """Each entry stays under the heading that it was written under."""
    merged = _sections(ours)
    shared = True
    for at, (heading, entries) in enumerate(_sections(theirs)):
        shared = shared and at < len(merged) and merged[at][0] == heading
        if not shared:
            merged.append((heading, entries))
            continue
        own = merged[at][1]
        end = max((place + 1 for place, entry in enumerate(own) if entry.strip()), default=0)
        new = [entry for entry in entries if not (entry.strip() and entry in own)]
        if end:  # ours has the blank lines around them already
            new = _ENTRY.findall("".join(new).lstrip("\r\n"))
            while new and not new[-1].strip() and end < len(own):
                new.pop()
        own[end:end] = new if any(map(str.strip, new)) else []
    return "".join(heading + "".join(entries) for heading, entries in merged)


def _sections(text: str) -> list[tuple[str, list[str]]]:
    found: list[tuple[str, list[str]]] = [("", [])]
    for entry in _ENTRY.findall(text):
        if _HEADING.fullmatch(entry):
            found.append((entry, []))
        else:
            found[-1][1].append(entry)
    return found
