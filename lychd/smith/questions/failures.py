"""Have the model repair the local code that an update broke."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from pydantic import BaseModel

from lychd import candidate
from lychd.candidate import Update
from lychd.codex import CORE
from lychd.records import Repair
from lychd.smith import goalposts
from lychd.smith.conflict import Declined, diff
from lychd.smith.questions.dialogue import Dialogue, commit_messages
from lychd_crypt import trees
from lychd_crypt.rewriting import Rewriter

SOURCES_SENT = 60_000  # characters; likewise:
TESTS_SENT = DIFF_SENT = 20_000

_FIX = (
    "An update of a Python program broke local code that depends on it. Repair that code with the "
    "smallest edits that keep its behaviour. An edit replaces `old`, which must occur exactly once "
    "in one of `files`, with `new`. Tests cannot be edited, and must pass as they are."
)


class Edit(BaseModel):
    file: str
    old: str
    new: str


class Edits(BaseModel):
    edits: list[Edit]


def fix_failures(shadow: Update, name: str, dialogue: Dialogue) -> None:
    cycle, dream = shadow.cycle, shadow.vessel.home.dream(name)
    repo, core = cycle.repositories[name], cycle.repositories[CORE]
    breaks = [one for one in cycle.breaks if one.repository == name and one.fate == "left"]
    suites = [suite for suite in cycle.suites if suite.name.partition(":")[0] == name]
    failures = {test: trace for suite in suites for test, trace in suite.traces.items()}
    clues = " ".join([*map(str, breaks), *failures, *failures.values()])

    everything = [path for path in trees.paths(dream, repo.tip) if path.endswith(".py")]
    own = dream.changed(repo.target, repo.tip) if name == CORE else everything
    editable = [p for p in own if p in everything and not goalposts.is_off_limits(p, shadow.codex)]
    if not (
        sources := _some(shadow, name, sorted(editable, key=lambda p: p not in clues), SOURCES_SENT)
    ):
        raise Declined(f"{name} has no local code that a model may edit")
    tests = [path for path in everything if path in clues and path not in editable]
    question = {
        "files": sources,
        "tests_and_other_files": _some(shadow, name, tests, TESTS_SENT),
        "broken_uses": [{"use": str(one), "api_change": one.context} for one in breaks],
        "failing_output": failures,
        "local_commits": commit_messages(shadow, name, repo.target, repo.tip),
        "upstream_commits": commit_messages(shadow, CORE, core.base, core.target),
        "upstream_diff": _upstream_diff(shadow, clues + "".join(sources.values())),
        "dependencies": cycle.dependencies,
    }
    edited = dict(sources)
    for edit in dialogue.ask(_FIX, question, Edits).edits:
        if edit.file not in edited:
            is_test = goalposts.is_off_limits(edit.file, shadow.codex)
            what = "a test, or decides what is tested" if is_test else "not among the `files`"
            raise Declined(f"it edits {edit.file[:200]}, which is {what}")
        if not edit.old or edited[edit.file].count(edit.old) != 1:
            raise Declined(f"`old` does not occur exactly once in {edit.file}")
        edited[edit.file] = edited[edit.file].replace(edit.old, edit.new)

    files = {}
    for path, text in edited.items():
        if text != sources[path] and (entry := trees.entry(dream, repo.tip, path)):
            base, upstream = (trees.read(dream, c, path) or "" for c in (repo.base, repo.target))
            goalposts.check_edit(path, base, upstream, sources[path], text)
            files[path] = trees.Entry(entry.mode, trees.store(dream, text))
            problem = "it uses an API that changed" if breaks else "the update breaks its tests"
            cycle.repairs.append(Repair(
                repository=name, file=path, problem=problem, method=dialogue.method,
                diff=diff(sources[path], text),
            ))  # fmt: skip
    if not files:
        raise Declined("the answer changes nothing")
    message = f"Repair what {core.target_label} broke\n\nThis was {dialogue.method}.\n"
    tip = Rewriter(dream, shadow.committer).add(repo.tip, files, message)
    candidate.move_to(shadow, name, tip)


def _some(update: Update, name: str, paths: Iterable[str], room: int) -> dict[str, str]:
    """The text of as many of these files as fit."""
    dream, tip, found = update.vessel.home.dream(name), update.cycle.repositories[name].tip, {}
    for path in [*paths][:200]:
        if (text := trees.read(dream, tip, path)) is not None and len(text) <= room:
            found[path], room = text, room - len(text)
    return found


def _upstream_diff(update: Update, clues: str) -> str:
    """Of the core's modules, those first that the broken code or its traces mention."""
    repo, dream = update.cycle.repositories[CORE], update.vessel.home.dream(CORE)
    changed = [path for path in dream.changed(repo.running, repo.tip) if path.endswith(".py")]
    code = [path for path in changed if not goalposts.is_off_limits(path, update.codex)]
    code.sort(key=lambda path: PurePosixPath(path.removesuffix("/__init__.py")).stem not in clues)
    patches = (dream.diff(repo.running, repo.tip, paths=(path,)).out for path in code[:30])
    return "".join(patches)[:DIFF_SENT]
