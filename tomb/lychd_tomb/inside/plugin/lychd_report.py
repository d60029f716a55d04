"""A pytest plugin that writes each test's outcome to LYCHD_REPORT, as a JSON line."""

from __future__ import annotations

import atexit
import gc
import json
import os
from typing import Any

TRACE_KEPT = 4000

# Only the outermost run reports: not xdist's workers, nor a pytest that a test starts.
_outermost = os.environ.setdefault("LYCHD_REPORTER", str(os.getpid())) == str(os.getpid())


class Reporter:
    def __init__(self, path: str) -> None:
        # Opened now, since tests may replace `open` or the whole file system.
        self.file = open(path, "a", buffering=1)  # noqa: SIM115
        self.failures = 0

    def write(self, test: str, outcome: str, trace: str = "") -> None:
        self.failures += outcome == "failed"
        trace = trace[-TRACE_KEPT:].encode(errors="replace").decode()
        print(json.dumps({"test": test, "outcome": outcome, "trace": trace}), file=self.file)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.write(report.nodeid, "failed", report.longreprtext)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.write(report.nodeid, "failed", report.longreprtext)
        elif report.skipped or (report.passed and report.when == "call"):
            self.write(report.nodeid, report.outcome)

    def pytest_sessionfinish(self, session: Any) -> None:
        # LychD judges the failures that were reported. The rest of `pytest && more` must still run.
        if session.exitstatus == 1 and 0 < session.testsfailed <= self.failures:
            session.exitstatus = 0


def pytest_collection_modifyitems(items: list[Any]) -> None:
    """LYCHD_ONLY lists the tests, or their files, that are to run. LYCHD_SKIP_ALL only lists."""
    if "LYCHD_SKIP_ALL" in os.environ:
        for item in items:
            item.add_marker("skip")
    if "LYCHD_ONLY" in os.environ:
        only = set(json.loads(os.environ["LYCHD_ONLY"]))
        items[:] = [item for item in items if {item.nodeid, item.nodeid.split("::")[0]} & only]


def pytest_configure(config: Any) -> None:
    global _outermost
    if _outermost and "LYCHD_REPORT" in os.environ:
        _outermost = False
        config.pluginmanager.register(Reporter(os.environ["LYCHD_REPORT"]))
        # One failure, perhaps a known one, must not hide the tests after it.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        atexit.register(gc.freeze)  # all is reported by then, so Python need not look for garbage
