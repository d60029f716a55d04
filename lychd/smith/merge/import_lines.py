"""Read the names of an import statement, and add or remove some in its own layout."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lychd.smith.merge import parts
from lychd.smith.merge.parts import Element
from lychd.smith.merge.statements import Statement, flat_python
from lychd.smith.merge.tokens import PYTHON

Run = Sequence[Statement]
Name = tuple[str, str]  # the module, "" for a plain import; and the name with its alias


def names(run: Run) -> list[Name]:
    """All that these statements import, at any depth."""
    found = []
    for statement in run:
        found += names(statement.body)
        if statement.sort == "import":
            head = [token for token in statement.head if token[0] not in "#()"]
            at = head.index("import")
            listing = " ".join(head[at + 1 :]).split(",")
            found += [("".join(head[1:at]), name.strip()) for name in listing if name.strip()]
    return found


def names_in(text: str) -> list[Name]:
    return names(flat_python("".join(one for one in PYTHON.logical_lines(text) if "import" in one)))


def _listing(statement: Statement) -> tuple[str, parts.Part, str]:
    """The code before the names, the names as a list in brackets, and the code after."""
    found, ending = parts.parse(statement.code, PYTHON)
    at = [part.token for part in found].index("import") + 1
    before, listing = parts.code_of(found[:at]) + found[at].lead, found[at]
    if listing.token != "(":
        (listing,), _ = parts.parse(f"({parts.code_of(found[at:])[len(listing.lead) :]})", PYTHON)
        listing.token = listing.closing = ""
    return before, listing, ending


def edited(
    statement: Statement, removed: set[Name], donor: Statement, added: list[Name]
) -> Statement:
    own = names([statement])
    if not added and removed.isdisjoint(own):
        return statement
    before, listing, ending = _listing(statement)
    offered = dict(zip(names([donor]), _listing(donor)[1].elements, strict=True))
    elements = [one for name, one in zip(own, listing.elements, strict=True) if name not in removed]
    last = listing.elements[-1].lead
    gap = re.sub(r"(?s).*?(\r?\n[ \t]*)$", r"\1", last) if listing.token and "\n" in last else " "
    for name in added:
        new = replace(offered[name], lead=gap, note=offered[name].note if "\n" in gap else "")
        elements.insert(_sorted_place(elements, new), new)
    first = listing.elements[0].lead
    elements = [
        one if "#" in one.lead + first else replace(one, lead=first if at == 0 else one.lead or gap)
        for at, one in enumerate(elements)
    ]
    last_comma = bool(listing.elements[-1].comma)
    code = (
        before + listing.token + parts.listed(elements, listing.closing, last_comma, listing.note)
    )
    return replace(statement, code=code + ending, head=PYTHON.form(code + ending))


def _sorted_place(elements: list[Element], new: Element) -> int:
    for order in (str, str.lower):
        known = [order(one.code) for one in elements]
        if known == sorted(known):
            return sum(name < order(new.code) for name in known)
    return len(elements)
