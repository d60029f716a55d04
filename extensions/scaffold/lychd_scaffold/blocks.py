"""A block as one revision left it, and what may stand in one."""

import difflib
import hashlib
import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from lychd.api import LychdError

Kind = Literal["identity", "commitments", "relationships", "notes"]
Protection = Literal["sealed", "consent", "free"]

MAGUS, IMPORT = "magus", "import"  # the authors that the entity cannot be
ANY_THREAD = "*"
MOST_CHARACTERS = 100_000  # of a block
MOST_REASON = 1000
MOST_BLOCKS = 500  # of an entity

_UNFIT = re.compile("[\x00-\x08\x0e-\x1b\x1f\x7f\ud800-\udfff]")
_TAG = re.compile(r"<\s*(?:/\s*)?(?:sealed|consent|free)-block", re.IGNORECASE)
# What a name suggests. The first that matches counts.
_KINDS: dict[Kind, str] = {
    "commitments": "commitment|boundar|rule|safety|red-line|limit|never|principle|value|security",
    "relationships": "relation|user|human|people|owner|family|friend|team|group",
    "notes": "note|memory|handoff|tool|todo|log",
    "identity": "identity|soul|persona|who-|voice|vibe|tone",
}


@dataclass(frozen=True)
class Block:
    """Revision 0 is that of a block that has never been written."""

    entity: str
    name: str
    revision: int = 0
    kind: Kind = "notes"
    protection: Protection = "free"
    position: float = 0
    text: str = ""
    removed: bool = True
    author: str = ""
    reason: str = ""
    key: str = ""  # a second edit with the same key is the same edit
    threads: tuple[str, ...] = ()  # those from which the entity may have taken this text
    time: str = ""

    def then(self, author: str, reason: str, **changes: Any) -> Self:
        """The next revision."""
        if len(reason) > MOST_REASON:
            raise LychdError(f"A reason has at most {MOST_REASON} characters.")
        said = {"author": author, "reason": " ".join(tidy(reason).split()), "key": "", "time": ""}
        new = replace(self, revision=self.revision + 1, **{**said, "removed": False, **changes})
        if len(new.text) > MOST_CHARACTERS:
            raise LychdError(
                f"The block {self.name} would have over {MOST_CHARACTERS:,} characters.",
                "Shorten it, or split it.",
            )
        if new.protection == "free":
            return new
        # These reach the model as they stand, so nothing in them may look like a block's edge.
        if _TAG.search("".join(filter(_is_visible, unicodedata.normalize("NFKC", new.text)))):
            raise LychdError(
                f"The text of {self.name} has a tag such as <sealed-block>, which only the "
                "compiler may write.",
                "Take it out.",
            )
        return replace(new, threads=())  # the Magus has made it part of the entity

    @property
    def content(self) -> tuple[object, ...]:
        return (self.kind, self.protection, self.position, self.text, self.removed)

    def document(self) -> dict[str, Any]:
        shown = ("name", "revision", "kind", "protection", "removed", "author", "reason", "time")
        fields = {field: getattr(self, field) for field in shown}
        return fields | {"digest": digest(self.text), "text": self.text}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name).lower()
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise LychdError(
            f"A block cannot be called {name[:100]!r}.",
            "Use up to 100 letters, digits, `.`, `-` or `_`.",
        )
    return name


def kind_of(name: str, otherwise: Kind = "notes") -> Kind:
    found = (kind for kind, words in _KINDS.items() if re.search(rf"\b(?:{words})", name))
    return next(found, otherwise)


def tidy(text: str) -> str:
    """One spelling, whichever editor saved it. Every kind of line break becomes a newline."""
    if found := _UNFIT.search(text):
        raise LychdError(f"That is not plain text: it has the character {found[0]!a}.")
    lines = unicodedata.normalize("NFC", text.removeprefix("\ufeff")).splitlines()
    return "\n".join(line.rstrip() for line in lines).strip("\n")


def diff(old: Block, new: Block) -> str:
    """Characters that a reader would not see, and a model would, are spelt out."""
    names = (f"{old.name}@{old.revision}", f"{new.name}@{new.revision}")
    lines = difflib.unified_diff(old.text.splitlines(), new.text.splitlines(), *names, lineterm="")
    return "".join(one if _is_visible(one) else ascii(one)[1:-1] for one in "\n".join(lines))


def _is_visible(character: str) -> bool:
    return unicodedata.category(character) != "Cf" and not "\U000e0000" <= character < "\U000f0000"
