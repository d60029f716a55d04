"""Build a shadow and test it in the Tomb: the affected tests first, then their whole suites."""

import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from lychd import candidate, verdict
from lychd.candidate import Update
from lychd.records import WHOLE, Suite
from lychd.smith import breaks
from lychd.smith.finish import finish
from lychd.verify import results, suites
from lychd.verify.runs import Run
from lychd_base.errors import Unfit
from lychd_crypt import trees

FIRST_TESTS = 200


class Trials:
    def __init__(self, update: Update, names: Sequence[str]) -> None:
        self.update, self.names = update, names
        self._running = verdict.running(update)
        self._before = results.recall(self._running)
        self._verdicts: dict[tuple[str, ...], Unfit] = {}

    def run(self, shadow: Update) -> list[str]:
        """The evidence that it passed. Raises Unfit if it did not."""
        home, repositories = shadow.vessel.home, shadow.cycle.repositories
        content = tuple(
            home.dream(name).git("rev-parse", f"{repositories[name].tip}^{{tree}}").out
            for name in self.names
        )
        if content not in self._verdicts:  # models repeat themselves
            try:
                return self._run(shadow)
            except Unfit as fault:
                self._verdicts[content] = fault
        raise self._verdicts[content]

    def _run(self, shadow: Update) -> list[str]:
        for name in self.names:
            finish(shadow, name)
        candidate.build(shadow)
        breaks.repair(shadow)
        for found in shadow.cycle.breaks:
            if found.fate == "left" and found.repository in self.names:
                raise Unfit(f"it leaves broken {found}", trace=found.context)
        for name in self.names:
            if first := self._affected(shadow, name):
                only = {"LYCHD_ONLY": json.dumps(first[:FIRST_TESTS])}
                self._judge(name, suites.run(shadow.body, name, only))
        evidence = []
        for name in suites.names(shadow.body):
            if name.removesuffix(suites.IMPORTS) in self.names:
                suite = self._judge(name, run := suites.run(shadow.body, name))
                self._require_no_fewer(suite, run)
                passed = f"{suite.passed} test(s) of {name} pass with it"
                evidence.append(passed if suite.passed else f"NO TEST of {name} covers it")
        return evidence

    def _failing(self, name: str) -> list[str]:
        ran = (suite for suite in self.update.cycle.suites if suite.name == name)
        return [test for suite in ran for test in suite.failures if test != WHOLE]

    def _affected(self, shadow: Update, name: str) -> list[str]:
        """The tests that failed, or else those whose file names a repaired module."""
        if failing := self._failing(name):
            return failing
        repaired = (one.file for one in shadow.cycle.repairs if one.repository == name)
        stems = {PurePosixPath(path.removesuffix("/__init__.py")).stem for path in repaired}
        pattern = "|".join(stem for stem in stems if re.fullmatch(r"\w+", stem))
        dream, tip = shadow.vessel.home.dream(name), shadow.cycle.repositories[name].tip
        return [*trees.with_line(dream, tip, pattern, "*test*.py")] if pattern else []

    def _judge(self, name: str, run: Run) -> Suite:
        if name not in self._before and name in suites.names(self._running):
            self._before[name] = suites.run(self._running, name).outcomes
        known = self.update.codex.known_failures.get(name, [])
        suite = suites.judge(name, run, self._before.get(name, {}), known)
        if failed := [*suite.broken, *suite.failed_new]:
            traces = "\n".join(f"{test}\n{run.traces[test]}" for test in reversed(failed[:3]))
            raise Unfit(f"{len(failed)} test(s) of {name} fail, such as {failed[0]}", trace=traces)
        return suite

    def _require_no_fewer(self, suite: Suite, run: Run) -> None:
        """A test may stop running only because upstream or the Magus changed its file."""
        name = suite.name.removesuffix(suites.IMPORTS)
        repo, dream = self.update.cycle.repositories[name], self.update.vessel.home.dream(name)
        changed = {
            *dream.changed(repo.base, repo.target),
            *dream.changed(repo.running, repo.frozen),
        }
        changed |= {
            path.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for path in changed
        }
        gone = [test for test in suite.vanished if test.partition("::")[0] not in changed]
        passing = {test for test, outcome in run.outcomes.items() if outcome == "passed"}
        passing |= {test.partition("::")[0] for test in passing}
        gone += [test for test in self._failing(suite.name) if test not in passing | run.failed]
        if gone:
            raise Unfit(f"{gone[0]} no longer runs")
