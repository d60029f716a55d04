"""What the journal knows about a cycle. The terminal and `--json` both show these records."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from lychd_base import files

State = Literal[
    "preparing", "awaiting-consent", "switching", "stuck",  # under way
    "promoted", "restored", "started", "rolled-back",  # the switch has ended
    "rejected", "denied", "stale", "interrupted",  # there was no switch
]  # fmt: skip
WayBack = Literal["code", "save-point", "downgrade", "displace"]  # mildest first
WAYS_BACK: dict[WayBack, str] = {
    "code": "only the code went back; the data was not touched",
    "save-point": "the Save Point was swapped in; nothing had been written since",
    "downgrade": "the database was downgraded, and keeps the rows written since",
    "displace": "the Save Point was swapped in, and what was written since is set aside",
}
Data = Literal["careful", "displace", "keep"]  # what a rollback may do about it
BY_HAND = "by hand"  # the method of a repair that the Magus made
REMEMBERED = "remembered"  # of one that the Magus made or approved before
BY_MODEL = "written by the model"  # how the method of a model's repair begins
# These end the names of the suites that show an extension of the Vessel to survive.
SURVIVAL, EARLIER_TESTS, CHECKS = ":survival", ":earlier-tests", ":checks"
WHOLE = "(the whole run)"  # stands for a test command that does not report test by test


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Record(BaseModel, extra="allow", defer_build=True):
    """Unknown fields are kept: an older LychD may have to finish a newer one's cycle."""


class LocalChange(Record):
    id: str
    subject: str
    fate: Literal["kept", "new", "already upstream", "conflict", "no longer in Local", "set aside"]
    conflicts: list[str] = []
    repaired: list[str] = []  # files in which it had conflicts


class Repository(Record):
    base: str  # upstream's commit under Local
    running: str  # the active generation's commit
    frozen: str  # Local, as the cycle found it
    target: str  # upstream's commit under the candidate
    tip: str = ""  # the candidate
    base_label: str = ""
    target_label: str = ""
    rewritten: bool = False
    commit_count: int = 0
    commits: list[str] = []
    changes: list[LocalChange] = []
    left_out: list[str] = []  # new files in Local that look like secrets or data
    set_aside: str = ""  # the branch that keeps what a rollback undid
    dropped: list[str] = []  # lines of either side that a resolution lost

    @property
    def moves(self) -> bool:
        return self.base != self.target


class Repair(Record):
    """One thing that the Smith did, or a conflict that the Magus resolved."""

    repository: str
    file: str
    moved_from: str = ""
    problem: str
    method: str
    evidence: list[str] = []
    diff: str = ""
    dropped: list[str] = []  # lines of either side that it lost
    blobs: list[str] = []  # of a conflict: base, upstream, local and result, kept in the Dream


class Break(Record):
    """A use of an API that the update breaks."""

    repository: str
    file: str
    line: int
    name: str
    problem: str
    context: str = ""  # the API change
    fate: Literal["left", "repaired", "known"] = "left"

    @property
    def suite(self) -> str:
        """With `test`, how the Codex's known failures name it."""
        return f"{self.repository}:api"

    @property
    def test(self) -> str:
        return f"{self.file}: {self.name}"

    def __str__(self) -> str:
        return f"{self.repository}/{self.file}:{self.line}: {self.problem}"


class Suite(Record):
    name: str
    passed: int = 0
    skipped: int = 0
    known: list[str] = []  # failed, as the Codex expects
    broken: list[str] = []  # failed, and pass in the running generation
    failed_before: list[str] = []  # fail in the running generation too
    failed_new: list[str] = []  # failed, and the running generation has no such test
    vanished: list[str] = []  # passed in the running generation, and no longer run
    acceptable: list[str] = []  # losses of an extension that the Magus may choose to bear
    traces: dict[str, str] = {}

    @property
    def failures(self) -> list[str]:
        return [*self.broken, *self.failed_new, *self.failed_before]

    @property
    def is_the_entitys(self) -> bool:
        return self.name.endswith((SURVIVAL, EARLIER_TESTS, CHECKS))

    @property
    def never_started(self) -> bool:
        """Nothing passes, with or without the update: the set-up is at fault, not some test."""
        return bool(self.failed_before) and not (self.passed or self.broken)

    @property
    def is_empty(self) -> bool:
        return not (self.passed or self.known or self.failures)


class Rehearsal(Record):
    failure: str = ""
    trace: str = ""
    booted: bool = False
    not_checked: list[str] = []
    data_checked: bool = True
    schema_changes: list[str] = []
    rewritten: list[str] = []  # tables and files whose contents the update changes
    rows: dict[str, tuple[int, int]] = {}  # before and after
    reversible: bool = False
    irreversible_because: str = ""

    @property
    def migrates(self) -> bool:
        return bool(self.schema_changes or self.rewritten)


class Cycle(Record):
    id: int = 0
    kind: Literal["update", "rollback", "start"] = "update"
    state: State = "preparing"
    settled: bool = False
    began: str = Field(default_factory=now)
    step: str = ""
    undoing: bool = False

    # The Anchor
    previous: int | None = None
    previous_lock: str = ""
    codex: str = ""
    inputs: str = ""  # digest of all that decides a verdict
    content: str = ""  # digest of Local and of the settings that it would run with
    repositories: dict[str, Repository] = {}
    removed: list[str] = []  # extensions
    added: list[str] = []
    settings: str = ""  # digest of the settings that it would run with, if they are new
    resolves: int | None = None

    # The candidate
    generation: int | None = None
    dependencies: list[str] = []
    repairs: list[Repair] = []
    breaks: list[Break] = []
    attempts: list[str] = []  # what the Smith tried, or could not try, and how that ended
    model_tokens: int = 0
    model_seconds: float = 0  # spent on the model's repairs, their trials included
    worth_retrying: bool = False  # the model could not be reached, so the verdict may not last
    suites: list[Suite] = []
    rehearsal: Rehearsal | None = None
    strays: list[str] = []
    notes: list[str] = []

    # Consent
    classes: list[str] = []
    concerns: list[str] = []  # the extensions' reasons for live consent
    needs_consent: list[str] = []
    consent: str = ""  # "magus", or "codex:" and a digest of the preauthorization

    # The switch, as the Vessel decided
    migrate: bool = False
    handover: dict[str, str] = {}  # path in data/: where the adopted daemon has it
    undoes: list[int] = []  # promotions, newest first
    data: Data = "careful"

    # The switch, as the Reactor saw it
    launched: bool = False
    rewrote_data: bool = False
    after_migration: str = ""  # fingerprint of the data before the body could write
    way_back: WayBack | None = None
    displaced: list[str] = []  # copies that may hold writes which are no longer live
    downtime: float | None = None

    reason: str = ""
    hint: str = ""
    trace: str = ""

    @property
    def digest(self) -> str:
        """Names this very candidate, so that consent cannot pass to another."""
        tips = sorted((name, repo.tip) for name, repo in self.repositories.items())
        return files.digest(self.id, self.began, self.inputs, self.generation, tips)[:16]

    @property
    def summary(self) -> str:
        moves = [
            f"{name} {repo.base_label or repo.base[:7]} -> {repo.target_label or repo.target[:7]}"
            for name, repo in self.repositories.items()
            if repo.moves
        ]
        return {
            "start": f"first start of generation {self.generation}",
            "rollback": f"back from generation {self.previous} to {self.generation}",
            "update": ", ".join(moves) or "local changes",
        }[self.kind]

    @property
    def aside(self) -> str:
        """The branch of Local that keeps whatever this cycle would otherwise lose."""
        return f"set-aside/cycle-{self.id}"
