"""Find the uses of an API that the candidate breaks, and repair those that leave no doubt."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from os import fsdecode, fsencode
from pathlib import Path

from lychd import candidate, verdict
from lychd.candidate import Update
from lychd.codex import CORE
from lychd.records import Break, Repair
from lychd.smith import api
from lychd.verify import suites
from lychd_crypt import trees
from lychd_crypt.rewriting import Rewriter
from lychd_tomb.job import OUTBOX

Lines = dict[str, set[int]] | None  # None for a whole folder


def repair(update: Update, traces: Sequence[str] = ()) -> None:
    """Afterwards the generation is built from the repaired code, and `cycle.breaks` is current.

    The `traces` of failed tests tell what source cannot, such as the class of an argument.
    """
    cycle = update.cycle
    left = find(update, traces)
    seen = {(one.suite, one.test, one.line): one for one in (*cycle.breaks, *left)}
    for _ in range(update.codex.smith.attempts):  # an extension may use another one
        broken = dict.fromkeys(one.repository for one in left if one.fate == "left")
        if not [name for name in broken if _rewrite(update, name, traces)]:
            break
        candidate.build(update)
        left = find(update, traces)
    still = {(one.suite, one.test) for one in left}
    gone = (one for one in seen.values() if (one.suite, one.test) not in still)
    cycle.breaks = [*(one.model_copy(update={"fate": "repaired"}) for one in gone), *left]


def find(update: Update, traces: Sequence[str]) -> list[Break]:
    found, known = [], update.codex.known_failures
    old, new = _environments(update, traces)
    for name in update.cycle.repositories:
        if (only := _own_lines(update, name)) == {}:
            continue
        for one in api.find_breaks(update.body.folder(name), old, new, only):
            found.append(record := Break(repository=name, **vars(one)))
            if record.test in known.get(record.suite, []):
                record.fate = "known"
    return found


def _environments(update: Update, traces: Sequence[str]) -> tuple[api.Environment, api.Environment]:
    generations = update.vessel.home.active(), update.body.generation
    old, new = (api.Environment.of(generation.test_env) for generation in generations)
    for trace in traces:
        new.learn(trace)
    return old, new


def _own_lines(update: Update, name: str) -> Lines:
    """Of the core, only what the local changes wrote: upstream answers for the rest."""
    if name != CORE:
        return None
    repo, dream = update.cycle.repositories[name], update.vessel.home.dream(name)
    if not (repo.moves or update.cycle.dependencies):
        return {}
    return trees.added_lines(dream, repo.target, repo.tip, "*.py")


def _rewrite(update: Update, name: str, traces: Sequence[str]) -> bool:
    repo, dream = update.cycle.repositories[name], update.vessel.home.dream(name)
    folder, only = update.body.folder(name), _own_lines(update, name)
    environments = _environments(update, traces)
    plan = api.plan(folder, *environments, only=only)
    if plan.may_warn and (caught := _warnings(update, name)):
        plan = api.plan(folder, *environments, caught, only)
    files = {}
    for path, content in plan.files.items():
        if not (committed := trees.entry(dream, repo.tip, path)):
            continue
        stored, built = fsencode(trees.text(dream, committed.id)), (folder / path).read_bytes()
        if stored != built:  # .gitattributes can ask for other line ends
            built, content = (text.replace(b"\r\n", b"\n") for text in (built, content))
        if stored == built:  # what the build generated or changed is not ours to commit
            files[path] = trees.Entry(committed.mode, trees.store(dream, fsdecode(content)))
    if not files:
        return False
    edits = sorted((edit for edit in plan.edits if edit.file in files), key=_reason)
    update.tell(f"repairing {len(edits)} use(s) of a changed API in {name}")
    update.cycle.repairs += _records(name, edits)
    reasons = dict.fromkeys(f"- {edit.method}: {edit.evidence}" for edit in edits)
    label = update.cycle.repositories[CORE].target_label
    message = "\n".join([f"Follow the API of {label}", "", *reasons, ""])
    rewriter = Rewriter(dream, update.committer)
    if name == CORE:
        tip = rewriter.absorb(repo.tip, repo.target, files, message)
    else:
        tip = rewriter.add(repo.tip, files, message)
    candidate.move_to(update, name, tip)
    return True


def _warnings(update: Update, name: str) -> list[api.Caught]:
    """What the running generation says is deprecated, when this code's tests run against it."""
    running = verdict.running(update)
    caught: list[api.Caught] = []

    def read(outbox: Path) -> None:
        caught.extend(api.read_caught(outbox / "warnings", running.folder(name)))

    for suite in suites.names(running):
        if suite in (name, name + suites.IMPORTS):
            update.tell(f"listening for deprecation warnings in the tests of {suite}")
            suites.run(running, suite, api.listening(OUTBOX / "warnings"), read)
    return caught


def _reason(edit: api.Edit) -> tuple[str, str, str]:
    return edit.file, edit.method, edit.evidence


def _records(name: str, edits: list[api.Edit]) -> Iterator[Repair]:
    for (file, method, evidence), alike in groupby(edits, _reason):
        lines = [
            line
            for edit in alike
            for line in (
                f"@@ line {edit.line}",
                *(f"-{text}" for text in edit.before.splitlines()),
                *(f"+{text}" for text in edit.after.splitlines()),
            )
        ]
        yield Repair(
            repository=name,
            file=file,
            problem="it uses an API that changed",
            method=method,
            evidence=[evidence],
            diff="\n".join(lines),
        )
