"""What a merge returns."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Dropped:
    """A line that one side added or changed, and that the result does not have verbatim."""

    side: Literal["ours", "theirs"]
    line: str
    why: str


@dataclass(frozen=True)
class Hunk:
    """An unresolved region, in whole lines."""

    base: str
    ours: str
    theirs: str


Pieces = list[str | Hunk]


@dataclass(frozen=True)
class Merged:
    text: str  # the whole file, with each hunk between diff3 markers
    conflicts: int
    methods: list[str]
    dropped: list[Dropped]
    declined: str  # why, when there are conflicts
    pieces: Pieces  # `text`, in parts


class Unsure(Exception):
    """No rule is sure of this part; the message says why."""
