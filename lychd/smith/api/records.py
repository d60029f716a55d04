"""What the detector and the repair report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Break:
    """One use that works with the old environment and not with the new."""

    file: str
    line: int
    name: str  # dotted, with the keyword if that is the matter; the same when lines shift
    problem: str
    context: str  # the change of the API, for a person or a model to read


@dataclass(frozen=True)
class Edit:
    file: str
    line: int
    before: str
    after: str
    method: str
    evidence: str


@dataclass(frozen=True)
class Plan:
    files: dict[str, bytes]  # new contents by relative path; nothing has been written
    edits: list[Edit]
    left: list[Break]  # what still breaks in those contents
    may_warn: bool = False  # whether running the old version could tell more about those


@dataclass(frozen=True)
class Caught:
    """A deprecation warning that the old version gave at run time."""

    file: str  # relative to the folder; empty if no frame of the stack was in it
    line: int
    message: str
