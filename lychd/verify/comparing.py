"""Run the candidate's suites, and as much of the running generation's as it takes to judge them."""

import math
import os
import time
from collections.abc import Collection

from lychd.body import Body
from lychd.records import Suite
from lychd.verify import imports, results, suites
from lychd.verify.runs import Outcomes, Run, setting
from lychd.verify.suites import IMPORTS
from lychd_tomb.pools import Pool


class Comparison:
    def __init__(self, candidate: Body, running: Body, last: results.Last) -> None:
        self.candidate, self.running, self.last = candidate, running, last
        self.known, self.old_names = candidate.codex.known_failures, suites.names(running)
        self.before: dict[str, Outcomes] = results.recall(running)
        self.after = {
            name: run
            for name, run in last.passed(self.known).items()
            if not setting(candidate, name.removesuffix(IMPORTS))[0]  # that is other code
        }
        self.fresh: set[str] = set()  # of `before`

    def run(self) -> list[Suite]:
        """If the update breaks an import, the suites are not waited for."""
        names = suites.names(self.candidate)
        checks = [name for name in names if name.endswith(IMPORTS)]
        tests = [name for name in names if name not in checks]
        tests.sort(key=lambda name: -self.last.seconds.get(name, math.inf))  # longest first
        with Pool(len(os.sched_getaffinity(0))) as pool:
            checking = pool.submit(self._check_imports, checks)
            # What has changed will likely need the whole comparison, so that is not held back.
            early = [name for name in tests if self._lacks(name) and self._has_changed(name)]
            jobs = []
            for name in tests:
                jobs += [pool.submit(self._run_old, name)] if name in early else []
                jobs.append(pool.submit(self._run_new, name, compared=name in early))
            checking.result()
            if any(self._judge(name).broken for name in checks):
                names = checks
            else:
                for job in jobs:
                    job.result()
        self.last.runs = self.after
        if self.fresh:
            results.remember(self.running, self.before)
        results.remember(self.candidate, {name: run.outcomes for name, run in self.after.items()})
        return [self._judge(name) for name in names]

    def _check_imports(self, checks: Collection[str]) -> None:
        def check(body: Body, names: list[str]) -> dict[str, Run]:
            runs = imports.check_all(body, [name.removesuffix(IMPORTS) for name in names])
            return {name + IMPORTS: run for name, run in runs.items()}

        self.after.update(check(self.candidate, [n for n in checks if n not in self.after]))
        wanted = [name for name in checks if self._lacks(name) or self._is_in_doubt(name)]
        for name, run in check(self.running, wanted).items():
            self._note_old(name, run)

    def _run_new(self, name: str, *, compared: bool) -> None:
        if name not in self.after:
            began = time.monotonic()
            self.after[name] = suites.run(self.candidate, name)
            self.last.seconds[name] = time.monotonic() - began
        if compared:
            return
        if self._is_in_doubt(name) or (self._lacks(name) and self._may_have_lost_tests(name)):
            self._run_old(name)

    def _run_old(self, name: str) -> None:
        self._note_old(name, suites.run(self.running, name))

    def _note_old(self, name: str, run: Run) -> None:
        self.before[name] = run.outcomes
        self.fresh.add(name)

    def _lacks(self, name: str) -> bool:
        return name in self.old_names and name not in self.before

    def _has_changed(self, name: str) -> bool:
        old, new = (b.generation.manifest.sources[name] for b in (self.running, self.candidate))
        return old.tip != new.tip

    def _is_in_doubt(self, name: str) -> bool:
        """Blame is decided afresh, since tests also start failing as time passes."""
        unexpected = self.after[name].failed - {*self.known.get(name, [])}
        return name in self.old_names and bool(unexpected)

    def _may_have_lost_tests(self, name: str) -> bool:
        """Not if the candidate has passed each test that the running generation lists."""
        outcomes = self.after[name].outcomes
        if {*outcomes.values()} - {"passed"}:
            return True
        listed = suites.run(self.running, name, {"LYCHD_SKIP_ALL": "1"}).outcomes
        return bool(listed.keys() - outcomes.keys())

    def _judge(self, name: str) -> Suite:
        before, known = self.before.get(name, {}), self.known.get(name, [])
        return suites.judge(name, self.after[name], before, known)
