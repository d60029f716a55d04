"""Run the running generation's tests of each extension against the candidate, so that an update
cannot change what an extension does together with the tests that would have shown it."""

import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lychd.body import Body
from lychd.candidate import Update
from lychd.codex import CORE
from lychd.entity import promoted
from lychd.records import EARLIER_TESTS, Suite
from lychd.smith.goalposts import TESTS
from lychd.verify import results, suites
from lychd.verify.runs import Run, command
from lychd_base import files


@dataclass(frozen=True)
class Place:
    extension: str
    repository: str
    within: str  # its folder in the repository
    command: str


def run(update: Update, running: Body) -> list[Suite]:
    found = (_try(update, running, place) for place in _places(update, running))
    return [suite for suite in found if suite]


def _places(update: Update, running: Body) -> Iterator[Place]:
    """Of the extensions whose code a cycle can change."""
    home = running.home
    added = promoted.modules(promoted.prepare(home, running.generation))
    for name in update.codex.enabled:
        if name in added:
            repository = added[name].repository
            yield Place(name, repository, "", command(running, repository))
        elif home.is_itself and (running.generation.src / f"extensions/{name}/tests").is_dir():
            within = f"extensions/{name}/"
            yield Place(name, CORE, within, shlex.join(["pytest", "-n0", "-m", "offline", within]))


def _try(update: Update, running: Body, place: Place) -> Suite | None:
    home, candidate, name = running.home, update.body, place.extension + EARLIER_TESTS
    with home.scratch() as scratch:
        old, new = scratch / "old", scratch / "new"
        home.dream(place.repository).export(
            update.cycle.repositories[place.repository].running, old
        )
        for path, _ in [*files.walk(old)]:
            if not (_is_ours(place, path) or (old / path).is_dir()) or (old / path).is_symlink():
                (old / path).unlink()
        tests = files.tree_digests(old)
        if not tests or _have_just_run(candidate, place, tests):
            return None
        shutil.copytree(candidate.folder(place.repository), new, symlinks=True)
        ran = _run(candidate, place, old, new)
        if ran.failed and _follow_renames(running, candidate, old):
            ran = _run(candidate, place, old, new)
    before = {}
    if {*ran.outcomes.values()} != {"passed"}:
        before = suites.run_in(running, place.repository, place.command).outcomes
    suite = suites.judge(name, ran, before, update.codex.known_failures.get(name, []))
    suite.acceptable = suite.failures
    if suite.known:
        update.cycle.concerns.append(f"earlier tests of {place.extension} are known to fail")
    return suite


def _is_ours(place: Place, path: str) -> bool:
    return path.startswith(place.within) and bool(TESTS.search(path)) and "__pycache__" not in path


def _have_just_run(candidate: Body, place: Place, tests: dict[str, str]) -> bool:
    now = files.tree_digests(candidate.folder(place.repository))
    ran = results.recall(candidate).get(place.repository, {})
    is_same = tests == {path: found for path, found in now.items() if _is_ours(place, path)}
    return is_same and any(test.startswith(place.within) for test in ran)


def _run(candidate: Body, place: Place, tests: Path, tree: Path) -> Run:
    for path, _ in [*files.walk(tree)]:
        is_in_the_way = (tree / path).is_symlink() and (tests / path).exists()
        if is_in_the_way or (_is_ours(place, path) and not (tree / path).is_dir()):
            (tree / path).unlink()
    shutil.copytree(tests, tree, dirs_exist_ok=True)
    return suites.run_in(candidate, place.repository, place.command, tree=tree)


def _follow_renames(running: Body, candidate: Body, tests: Path) -> bool:
    """By the Smith's rules, which change no assertion."""
    from lychd.smith import api

    old, new = (api.Environment.of(body.generation.test_env) for body in (running, candidate))
    plan = api.plan(tests, old, new)
    for path, content in plan.files.items():
        (tests / path).write_bytes(content)
    return bool(plan.files)
