"""What the model is asked, and how its answer becomes a commit in a shadow's Dream."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel

from lychd import candidate
from lychd.candidate import Update
from lychd.codex import CORE
from lychd.records import BY_MODEL, Repair
from lychd.smith import goalposts
from lychd.smith.conflict import Conflict, Declined, diff
from lychd.smith.conflicts import Resolver
from lychd.smith.merge import Hunk, fault
from lychd.smith.model import Answer, Model
from lychd_crypt import trees
from lychd_crypt.rewriting import Rewriter

CONTEXT_LINES = 30
SOURCES_SENT = 60_000  # characters; likewise:
TESTS_SENT = DIFF_SENT = 20_000
COMMITS_SENT = 20

_RESOLVE = (
    "You resolve conflicts in a rebase. In each hunk, `upstream` and `local` both changed `base`. "
    "Give one resolution for each hunk, in order: whole lines that take its place between "
    "`before` and `after`, and that keep what both sides meant. Write no conflict markers."
)
_FIX = (
    "An update of a Python program broke local code that depends on it. Repair that code with the "
    "smallest edits that keep its behaviour. An edit replaces `old`, which must occur exactly once "
    "in one of `files`, with `new`. Tests cannot be edited, and must pass as they are."
)


class Resolutions(BaseModel):
    resolutions: list[str]


class Edit(BaseModel):
    file: str
    old: str
    new: str


class Edits(BaseModel):
    edits: list[Edit]


@dataclass
class Dialogue:
    """One shadow's line of attempts. Each question tells why the earlier answers were refused."""

    model: Model
    refused: list[dict[str, Any]] = field(default_factory=list)
    answers: list[dict[str, Any]] = field(default_factory=list)  # of this attempt
    questions: int = 0

    @property
    def method(self) -> str:
        return f"{BY_MODEL} {self.model.endpoint.name}"

    def ask(self, instructions: str, question: dict[str, Any], shape: type[Answer]) -> Answer:
        self.questions += 1
        answer = self.model.ask(instructions, question | {"refused": self.refused}, shape)
        self.answers.append(answer.model_dump())
        return answer

    def refuse(self, why: str) -> None:
        self.refused.append({"answers": self.answers, "reason": why})
        self.answers = []


def resolve_conflicts(shadow: Update, name: str, dialogue: Dialogue) -> None:
    repo = shadow.cycle.repositories[name]

    def ask(conflict: Conflict, pieces: list[str | Hunk]) -> tuple[str, str]:
        if goalposts.is_off_limits(conflict.path, shadow.codex):
            raise Declined("it is a test, or decides what is built or tested: not for a model")
        if any("\0" in text for text in conflict.texts):
            raise Declined("it is binary")
        dialogue.model.hide(conflict.path, "\n".join(conflict.texts))
        hunks = {n: piece for n, piece in enumerate(pieces) if isinstance(piece, Hunk)}
        local = conflict.dream.git("log", "-1", "--format=%B", conflict.change.commit).out
        question = {
            "file": conflict.path,
            "local_commit": local,
            "upstream_commits": _messages(shadow, name, repo.base, repo.target, conflict.path),
            "hunks": [
                {
                    "before": "".join(_lines(pieces[:n])[-CONTEXT_LINES:]),
                    "base": hunk.base,
                    "upstream": hunk.ours,
                    "local": hunk.theirs,
                    "after": "".join(_lines(pieces[n + 1 :])[:CONTEXT_LINES]),
                }
                for n, hunk in hunks.items()
            ],
        }
        answers = dialogue.ask(_RESOLVE, question, Resolutions).resolutions
        if len(answers) != len(hunks):
            raise Declined(f"the answer has {len(answers)} resolution(s), not {len(hunks)}")
        filled = dict(enumerate(pieces))
        for (n, hunk), answer in zip(hunks.items(), answers, strict=True):
            goalposts.check_resolution(hunk, answer)
            newline = "\r\n" if "\r\n" in hunk.ours + hunk.theirs else "\n"
            lines = answer.replace("\r\n", "\n").removesuffix("\n").split("\n") if answer else []
            filled[n] = "".join(line + newline for line in lines)
        text = "".join(map(str, filled.values()))
        if wrong := fault(*conflict.texts, text, conflict.path):
            raise Declined(wrong)
        return text, dialogue.method

    if left := Resolver(shadow, name, ask).run():
        raise Declined("; ".join(left))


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
        "local_commits": _messages(shadow, name, repo.target, repo.tip),
        "upstream_commits": _messages(shadow, CORE, core.base, core.target),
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


def _lines(pieces: list[str | Hunk]) -> list[str]:
    text = "".join(piece if isinstance(piece, str) else piece.base for piece in pieces)
    return text.splitlines(keepends=True)


def _messages(update: Update, name: str, old: str, new: str, *paths: str) -> list[str]:
    messages = update.vessel.home.dream(name).messages(old, new, COMMITS_SENT, paths)
    return [message[:1000] for message in messages]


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
