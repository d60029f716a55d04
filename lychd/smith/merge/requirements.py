"""The rules for requirements files: one entry to a package, with its hashes and its `# via`."""

import re
from collections import Counter

from lychd.smith.merge import versions
from lychd.smith.merge.blocks import Block, Blocks
from lychd.smith.merge.diff import pick
from lychd.smith.merge.records import Unsure
from lychd.smith.merge.statements import Statement, flat
from lychd.smith.merge.tokens import TOML

_ENTRY = re.compile(r"[ \t]*(?:#.*)?\r?\n|(?:.*\\\r?\n)*.*\n(?:[ \t]+#.*\n)*")
# Tried only where white space begins: a long run of it would else cost its square.
_HASHES = re.compile(r"(?<![\s\\])(?:[\s\\]++--hash[= ]\S+)+")


class Requirements(Blocks):
    method = "requirements by entry"

    def parse(self, text: str) -> Block:
        entries = flat(_ENTRY.findall(text), TOML)
        for entry in entries[:-1]:
            entry.key = versions.package(_HASHES.sub("", entry.code), bare=True)
            entry.unique = bool(entry.key)
            entry.sort = entry.sort or entry.key  # one package is never an edit of another
        return entries

    def commute(self, ours: Block, theirs: Block) -> bool:
        return all(one.key or one.code[0] in "#-" for one in [*ours, *theirs])

    def code(self, base: Statement, ours: Statement, theirs: Statement, indent: str) -> str:
        if not base.key:
            raise Unsure(f"both sides changed `{base.code.strip()}`")
        parts = [_parted(one.code) for one in (base, ours, theirs)]
        pins, hashes, notes = zip(*parts, strict=True)
        versions.refuse_remarked(pins, notes)
        pin = versions.requirement(*pins, methods=self.methods)
        if pin in pins[1:] and pins[1] != pins[2]:
            own = hashes[pins.index(pin, 1)]  # hashes belong to a version
        else:
            own = pick(hashes, why=f"both sides changed the hashes of `{base.key}`")
        return str(pin + own + pick(notes, why=f"both sides changed the comment on `{base.key}`"))


def _parted(code: str) -> tuple[str, str, str]:
    """The requirement, its hashes, and its comments with the line end."""
    found = re.fullmatch(rf"(?s)(.*?)(?<!\s)({_HASHES.pattern}|)(\s++#.*|\s*+)", code)
    assert found
    return found[1], found[2], found[3]


def repeated(ours: str, theirs: str, result: str) -> str:
    mine, yours, new = (
        Counter(entry.key for entry in Requirements().parse(text + "\n") if entry.key)
        for text in (ours, theirs, result)
    )
    twice = [key for key in new - (mine | yours) if new[key] > 1]
    return f"the result requires `{twice[0]}` twice" if twice else ""
