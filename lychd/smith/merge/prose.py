"""Merge comments and long strings: by line and, where they only document, by word."""

import re

from lychd.smith.merge.diff import lines, matches, pick, stretches
from lychd.smith.merge.records import Unsure


def remark(base: str, ours: str, theirs: str) -> str:
    words = (re.findall(r"\s+|\S+", text) for text in (base, ours, theirs))
    why = "both sides changed the same comment or docstring"
    return "".join(pick(texts, why=why) for texts in stretches(*words))


def string(base: str, ours: str, theirs: str, *, documents: bool, methods: set[str]) -> str:
    found = []
    for old, mine, yours in stretches(
        lines(base), lines(ours), lines(theirs), touching=not documents
    ):
        if len({old, mine, yours}) < 3 or not documents:
            found.append(pick((old, mine, yours), why="both sides changed the same string"))
        elif old:
            found.append(remark(old, mine, yours))
        else:
            short, long = sorted((lines(mine), lines(yours)), key=len)
            if len(matches(short, long)) < len(short):
                raise Unsure("both sides added to a docstring at the same place")
            found += long
    methods.add("docstrings" if documents else "lines of a string")
    return "".join(found)
