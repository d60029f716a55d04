"""One run of a suite in the Tomb: how it is set up, and what came of it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lychd.body import Body
from lychd.codex import CORE
from lychd.codex.upstream import Extension
from lychd.entity import promoted
from lychd.forge.project import Project
from lychd.records import WHOLE
from lychd_tomb import returns
from lychd_tomb.job import INSIDE, Ended

NO_TESTS = 5  # the exit status of pytest and unittest
_RAN_NONE = re.compile(r"^Ran 0 tests", re.MULTILINE)

Outcome = Literal["passed", "skipped", "failed"]
Outcomes = dict[str, Outcome]


@dataclass(frozen=True)
class Line:
    test: str
    outcome: Outcome
    trace: str


@dataclass
class Run:
    outcomes: Outcomes = field(default_factory=dict)
    traces: dict[str, str] = field(default_factory=dict)

    @property
    def failed(self) -> set[str]:
        return {test for test, outcome in self.outcomes.items() if outcome == "failed"}

    def add(self, line: Line) -> None:
        if self.outcomes.get(line.test) != "failed":  # a test reports again for its teardown
            self.outcomes[line.test], self.traces[line.test] = line.outcome, line.trace


def command(body: Body, name: str) -> str:
    return (
        body.codex.body.test if name == CORE else body.codex.extensions.get(name, Extension()).test
    )


def setting(body: Body, repository: str) -> tuple[bool, dict[str, str]]:
    """Whether it runs in LychD's environment, where neither it nor the reporter is installed."""
    if body.home.is_itself or not promoted.extends_the_vessel(body, repository):
        return False, {}
    root = Project(body.folder(repository)).import_root
    return True, {"PYTHONPATH": f"{root}:{INSIDE / 'plugin'}"}


def read(ended: Ended, report: Path, expected: Collection[str]) -> Run:
    result = Run()
    for line in returns.read_lines(report, Line):
        result.add(line)
    counted = report.exists() or _RAN_NONE.search(ended.output)
    ended_well = ended.code == 0 or (ended.code == NO_TESTS and counted)
    if not ended_well or {*expected} - result.outcomes.keys():
        result.add(Line(WHOLE, "failed", f"{ended.output}\n(exit status {ended.code})"))
    elif not counted:
        result.add(Line(WHOLE, "passed", ""))
    return result
