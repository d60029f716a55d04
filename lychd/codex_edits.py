"""Change the Codex on the operator's behalf, keeping their comments and layout."""

from collections.abc import Iterator
from contextlib import contextmanager

import tomlkit

from lychd import codex
from lychd.home import Home
from lychd.records import WHOLE, Cycle
from lychd_base import files


@contextmanager
def editing(home: Home) -> Iterator[tomlkit.TOMLDocument]:
    home.codex()  # a wrong Codex gets its own message
    document = tomlkit.parse(codex.read_text(home.codex_file))
    yield document
    codex.parse(text := tomlkit.dumps(document), home.codex_file)
    if b"\r\n" in home.codex_file.read_bytes():
        text = text.replace("\n", "\r\n")
    files.write(home.codex_file.resolve(), text)


def record_known_failures(
    home: Home, cycle: Cycle, *, new: bool, api: bool, lost: bool
) -> dict[str, list[str]]:
    """Record what failed without the update too.

    With `new`, also the failing tests that it adds; with `api`, the uses of an API that it breaks;
    with `lost`, what an extension loses and the Magus may choose to bear.
    """
    found = {s.name: [*s.failed_before, *(s.failed_new if new else [])] for s in cycle.suites}
    for suite in cycle.suites:  # where nothing passes, that would turn the whole suite off
        found[suite.name] = [test for test in found[suite.name] if suite.passed or test != WHOLE]
        found[suite.name] += suite.acceptable if lost else []
    for one in cycle.breaks:
        if api and one.fate == "left":
            found.setdefault(one.suite, []).append(one.test)
    found = {name: tests for name, tests in found.items() if tests}
    with editing(home) as document:
        for name, tests in found.items():
            table = document.setdefault("known_failures", tomlkit.table())
            listed = table.setdefault(name, tomlkit.array().multiline(True))
            listed.extend(sorted(set(tests) - set(listed)))
    return found
