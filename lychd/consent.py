"""Decide whether a verified candidate needs the Magus, or is preauthorized by the Codex."""

import re
from collections.abc import Iterator
from datetime import date
from fnmatch import fnmatchcase

from lychd.candidate import Update
from lychd.codex import CORE, Codex
from lychd.entity import promoted
from lychd.inputs import moves
from lychd.records import BY_HAND, Cycle
from lychd_base.files import digest
from lychd_crypt.generation import Generation
from lychd_crypt.upstream import version_of

# Narrow on purpose: other Markdown may be a prompt, and other test_*.py may be the daemon's code.
_DOCS = re.compile(
    r"docs?/.*\.(md|rst|txt|adoc|png|jpe?g|gif|svg)|"
    r"(README|CHANGELOG|CHANGES|NEWS|HISTORY|LICENSE|COPYING|AUTHORS|CONTRIBUTING)(\.(md|rst|txt))?",
    re.IGNORECASE,
)
_TESTS = re.compile(r"(.*/)?(tests?/.*|conftest\.py)")
# Stands among the reasons for consent, so that every LychD sees a candidate that simply waits.
HELD = "`lychd serve` promotes it only inside the maintenance window, and while the body is up"


def weigh(update: Update) -> None:
    cycle = update.cycle
    cycle.needs_consent = [*_always_live(update), *_by_path(update)]
    if not cycle.needs_consent:
        cycle.needs_consent = [*_beyond_the_grant(update)]


def grant(codex: Codex) -> str:
    """Names one preauthorization. Editing [consent] makes a new one, with all its uses."""
    return f"codex:{digest(codex.consent.model_dump_json())}"


def _always_live(update: Update) -> Iterator[str]:
    cycle, rehearsal = update.cycle, update.cycle.rehearsal
    assert rehearsal
    if rehearsal.migrates:
        yield "it migrates the data"
    if cycle.dependencies:
        yield "it changes runtime dependencies"
    if cycle.resolves:
        yield "it was fixed by hand"
    if any(repair.method != BY_HAND for repair in cycle.repairs):
        yield "the Smith repaired it"
    if any(found.fate == "known" for found in cycle.breaks):
        yield "it breaks uses of an API, which the Codex lists as known"
    for name, repo in cycle.repositories.items():
        if repo.rewritten:
            yield f"upstream's history of {name} was rewritten, or does not lead on from what runs"
    if again := _brought_back(update):
        yield f"it includes what was denied or rolled back in cycle {again.id}"
    yield from (f"it adds the extension {name}" for name in cycle.added)
    yield from (f"it removes the extension {name}" for name in cycle.removed)
    if update.vessel.home.is_itself and (gate := next(_gates(update), None)):
        yield f"it changes LychD's own gates ({gate})"
    yield from _in_the_vessel(update)
    yield from cycle.concerns
    if recipe := _changed_recipe(update):
        yield f"it changes {recipe}, which is built outside the Tomb"
    if cycle.settings:
        yield "the body's settings in the Codex changed"
    yield from (f"not checked: {what}" for what in rehearsal.not_checked)
    if any(suite.vanished for suite in cycle.suites):
        yield "tests that ran before no longer do"
    unproven = (suite.name for suite in cycle.suites if suite.known and not suite.passed)
    yield from (f"no test of {name} passes" for name in unproven)
    if cycle.strays:
        yield "the body wrote files inside its generation, which the new one will not have"
    if not update.vessel.has_started:
        yield "the body has not run under LychD yet"
    if not update.codex.body.health:
        yield "the Codex has no health check, so only staying alive will be observed"


def _gates(update: Update) -> Iterator[str]:
    """All of LychD's code runs in the Vessel, and its tests judge the next update."""
    for name, repo in update.cycle.repositories.items():
        changed = update.vessel.home.dream(name).changed(repo.running, repo.tip)
        yield from (path for path in changed if _kind(path) != "docs")


def _in_the_vessel(update: Update) -> Iterator[str]:
    """Whether enabled or not: the Codex could enable them later, with no review."""
    for name, repo in update.cycle.repositories.items():
        changed = update.vessel.home.dream(name).changed(repo.running, repo.tip)
        if path := next(filter(promoted.is_declared, changed), None):
            yield f"it changes the entity's wards or ceremonies ({name}/{path})"
        is_code = any(_kind(path) != "docs" for path in changed)
        if is_code and name != CORE and promoted.extends_the_vessel(update.body, name):
            yield f"it changes {name}, which runs in the Vessel"


def _changed_recipe(update: Update) -> str | None:
    """By what the builds hold, since the file may be a link, or be made by `build`."""

    def text(generation: Generation, name: str) -> bytes | None:
        path = generation.src / name
        is_there = path.is_file() and path.resolve().is_relative_to(generation.src.resolve())
        return path.read_bytes() if is_there else None

    forge, old, new = update.codex.forge, update.vessel.home.active(), update.body.generation
    names = forge.recipes if forge.container else []
    return next((name for name in names if text(old, name) != text(new, name)), None)


def _brought_back(update: Update) -> Cycle | None:
    """An unwanted update whose target is among upstream's new commits."""
    new = {
        (name, commit)
        for name, repo in update.cycle.repositories.items()
        for commit in update.vessel.home.dream(name).log(repo.base, repo.target, "%H")
    }
    unwanted = update.vessel.journal.unwanted() if new else ()
    return next((old for old in unwanted if moves(old) & new), None)


def _by_path(update: Update) -> Iterator[str]:
    """Sort the changed files into classes, and name those that fit none."""
    cycle, patch_paths = update.cycle, update.codex.consent.patch_paths
    classes = set()
    for name, repo in cycle.repositories.items():
        if name in cycle.added:
            continue
        dream = update.vessel.home.dream(name)
        local = set(dream.changed(repo.running, repo.frozen))
        changed = dream.changed(repo.running, repo.tip)
        classes |= {kind for path in changed if (kind := _kind(path))}
        code = [path for path in changed if not _kind(path)]
        if local.intersection(code):
            yield f"it has local changes to the code of {name}"
        ours = local | {repair.file for repair in cycle.repairs if repair.repository == name}
        if not (theirs := [path for path in code if path not in ours]):
            continue
        outside = [p for p in theirs if not any(fnmatchcase(p, glob) for glob in patch_paths)]
        if not _is_patch_release(update, name):
            yield f"upstream changed the code of {name}"
        elif outside:
            yield f"a patch release of {name} changes {outside[0]}, outside `patch_paths`"
        elif _has_no_tests(cycle, name):
            yield f"{name} has no tests"
        else:
            classes.add("patch")
    cycle.classes = sorted(classes)


def _kind(path: str) -> str | None:
    return "docs" if _DOCS.fullmatch(path) else "tests" if _TESTS.fullmatch(path) else None


def _is_patch_release(update: Update, name: str) -> bool:
    repo = update.cycle.repositories[name]
    labels = [repo.base_label, repo.target_label]
    if not all("." in label and version_of(label) for label in labels) and name == CORE:
        labels = [
            body.manifest.version for body in (update.vessel.home.active(), update.body.generation)
        ]
    old, new = (version_of(label) if "." in label else None for label in labels)
    if not (old and new) or new.is_prerelease or new.local:
        return False
    return old < new and (old.major, old.minor) == (new.major, new.minor)


def _has_no_tests(cycle: Cycle, name: str) -> bool:
    return not any(suite.passed for suite in cycle.suites if suite.name == name)


def _beyond_the_grant(update: Update) -> Iterator[str]:
    policy, classes = update.codex.consent, update.cycle.classes
    if missing := [name for name in classes if name not in policy.preauthorize]:
        yield f"the Codex does not preauthorize {' or '.join(missing)}"
    elif not policy.preauthorize:
        yield "the Codex preauthorizes nothing"
    elif policy.expires and date.today() > policy.expires:
        yield f"the preauthorization expired on {policy.expires}"
    elif policy.uses is not None:
        given = grant(update.codex)
        if (
            sum(cycle.consent == given for cycle in update.vessel.journal.mentioning(given))
            >= policy.uses
        ):
            yield f"the preauthorization is used up (uses = {policy.uses})"
