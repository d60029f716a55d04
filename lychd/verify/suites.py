"""Run a test suite, or an extension's import check, and say which failures the update caused."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from lychd.body import Body
from lychd.codex import CORE
from lychd.records import WHOLE, Suite
from lychd.stage import Stage
from lychd.verify import imports
from lychd.verify.runs import Outcomes, Run, command, read, setting
from lychd_tomb.inside.launch import shell
from lychd_tomb.job import OUTBOX

IMPORTS = ":imports"
TRACES_KEPT = 20
_REPORT = str(OUTBOX / "report")


def names(body: Body) -> list[str]:
    extensions = [name for name in body.generation.manifest.sources if name != CORE]
    return [CORE, *extensions, *(name + IMPORTS for name in extensions)]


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
    return imports.check(body, [repository], variables, look)[repository]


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
        stage, (as_vessel, told) = Stage(body, scratch), setting(body, repository)
        stage.sources[repository] = tree or stage.sources[repository]
        told |= {"PYTEST_PLUGINS": "lychd_report", "LYCHD_REPORT": _REPORT, **(variables or {})}
        ended, out = stage.run(
            shell(test), within=repository, tests=True, as_vessel=as_vessel, variables=told
        )
        look(out)
        return read(ended, out / "report", ())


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
