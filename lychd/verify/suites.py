"""Run a test suite, or an extension's import check, and say which failures the update caused."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lychd.body import Body
from lychd.codex import CORE
from lychd.codex.upstream import Extension
from lychd.entity import promoted
from lychd.forge.project import Project
from lychd.records import WHOLE, Suite
from lychd.stage import Stage
from lychd_base import files
from lychd_tomb import returns
from lychd_tomb.inside.launch import shell
from lychd_tomb.job import INSIDE, OUTBOX, Ended, program

IMPORTS = ":imports"
NO_TESTS = 5  # the exit status of pytest and unittest
_RAN_NONE = re.compile(r"^Ran 0 tests", re.MULTILINE)
TRACES_KEPT = 20
_REPORT = str(OUTBOX / "report")
_NOT_MODULES = re.compile(
    r"^(testing|docs?|examples?|scripts|build|benchmarks?)/|(^|/)(tests?|migrations)/|"
    r"(^|/)(test_[^/]*|[^/]*_test|tests?|conftest|setup|noxfile|hatch_build|__main__)\.py$"
)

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


def names(body: Body) -> list[str]:
    extensions = [name for name in body.generation.manifest.sources if name != CORE]
    return [CORE, *extensions, *(name + IMPORTS for name in extensions)]


def command(body: Body, name: str) -> str:
    return (
        body.codex.body.test if name == CORE else body.codex.extensions.get(name, Extension()).test
    )


def run(
    body: Body,
    name: str,
    variables: Mapping[str, str] | None = None,
    look: Callable[[Path], object] = lambda outbox: None,
) -> Run:
    """`look` can read what else the job left in its outbox."""
    repository = name.removesuffix(IMPORTS)
    if name == repository:
        return run_in(body, name, command(body, name), variables, look)
    if not (modules := _modules(body, repository)):
        return Run()
    with body.home.scratch() as scratch:
        as_vessel, told = _setting(body, repository)
        argv = ["python", *program("imports"), _REPORT, json.dumps(modules)]
        told |= variables or {}
        ended, out = Stage(body, scratch).run(argv, as_vessel=as_vessel, variables=told)
        look(out)
        return _read(ended, out, modules)


def run_in(
    body: Body,
    repository: str,
    test: str,
    variables: Mapping[str, str] | None = None,
    look: Callable[[Path], object] = lambda outbox: None,
    tree: Path | None = None,
) -> Run:
    """A test command, in the repository's folder or in a `tree` that stands in for it."""
    if not test:
        return Run()
    with body.home.scratch() as scratch:
        stage, (as_vessel, told) = Stage(body, scratch), _setting(body, repository)
        stage.sources[repository] = tree or stage.sources[repository]
        told |= {"PYTEST_PLUGINS": "lychd_report", "LYCHD_REPORT": _REPORT, **(variables or {})}
        ended, out = stage.run(
            shell(test), within=repository, tests=True, as_vessel=as_vessel, variables=told
        )
        look(out)
        return _read(ended, out, ())


def _setting(body: Body, repository: str) -> tuple[bool, dict[str, str]]:
    """Whether it runs in LychD's environment, where neither it nor the reporter is installed."""
    if body.home.is_itself or not promoted.extends_the_vessel(body, repository):
        return False, {}
    root = Project(body.folder(repository)).import_root
    return True, {"PYTHONPATH": f"{root}:{INSIDE / 'plugin'}"}


def _read(ended: Ended, out: Path, expected: Collection[str]) -> Run:
    result = Run()
    for line in returns.read_lines(out / "report", Line):
        result.add(line)
    counted = (out / "report").exists() or _RAN_NONE.search(ended.output)
    ended_well = ended.code == 0 or (ended.code == NO_TESTS and counted)
    if not ended_well or {*expected} - result.outcomes.keys():
        result.add(Line(WHOLE, "failed", f"{ended.output}\n(exit status {ended.code})"))
    elif not counted:
        result.add(Line(WHOLE, "passed", ""))
    return result


def _modules(body: Body, extension: str) -> dict[str, str]:
    folder = body.folder(extension)
    root, found = Project(folder).import_root, {}
    for name, _ in files.walk(folder):
        path = folder / name
        if name.endswith(".py") and not _NOT_MODULES.search(name) and path.is_relative_to(root):
            parts = [
                part for part in path.relative_to(root).with_suffix("").parts if part != "__init__"
            ]
            if parts and not any("." in part for part in parts):
                found[".".join(parts)] = str(path)
    return found


def judge(name: str, run: Run, before: Outcomes, known: Collection[str]) -> Suite:
    outcomes = list(run.outcomes.values())
    suite = Suite(name=name, passed=outcomes.count("passed"), skipped=outcomes.count("skipped"))
    # A failure that stands for many tests is the update's doing if any of them used to pass.
    passed_before = [test for test, outcome in before.items() if outcome == "passed"]
    for test in sorted(run.failed):
        prefix = ("" if test == WHOLE else f"{test}::", f"{test}/")
        if test in known:
            suite.known.append(test)
        elif before.get(test) == "failed":
            suite.failed_before.append(test)
        elif before.get(test) == "passed" or (
            test not in before and any(other.startswith(prefix) for other in passed_before)
        ):
            suite.broken.append(test)
        else:
            suite.failed_new.append(test)
    if WHOLE not in suite.failures:
        gone = (test for test in passed_before if run.outcomes.get(test, "skipped") == "skipped")
        suite.vanished = [test for test in gone if test != WHOLE or not suite.passed]
    suite.traces = {test: run.traces[test] for test in suite.failures[:TRACES_KEPT]}
    return suite


def _conditions(body: Body) -> str:
    """All but the code that can change a test's outcome."""
    codex, commands = (
        body.codex,
        [command(body, name) for name in body.generation.manifest.sources],
    )
    return files.digest(codex.tomb.model_dump(), codex.body.test_services, codex.body.env, commands)


def recall(body: Body) -> dict[str, Outcomes]:
    path = body.generation.test_results
    return dict(json.loads(path.read_bytes()).get(_conditions(body), {})) if path.exists() else {}


def remember(body: Body, results: dict[str, Outcomes]) -> None:
    complete = {name: found for name, found in results.items() if found.get(WHOLE) != "failed"}
    files.write(body.generation.test_results, json.dumps({_conditions(body): complete}))
