"""The steps that make a candidate and try it. None of them changes what the service uses."""

from dataclasses import dataclass, replace
from functools import cached_property

from lychd import codex as codex_file
from lychd import persist
from lychd.body import Body
from lychd.codex import CORE, Codex
from lychd.reactor import handover
from lychd.records import WHOLE, Cycle, LocalChange, Repository, Suite
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import Unfit
from lychd_crypt import resolving
from lychd_crypt.dream import Dream
from lychd_crypt.generation import Source
from lychd_snapshots.snapshot import require_space
from lychd_tomb.returns import last_words

COMMITS_KEPT = 200


@dataclass
class Update:
    vessel: Vessel
    cycle: Cycle
    codex_text: str = ""  # read once, so that an edit meanwhile cannot split the cycle

    @classmethod
    def begin(cls, vessel: Vessel) -> "Update":
        update = cls(vessel, Cycle(), codex_file.read_text(vessel.home.codex_file))
        assert update.codex  # a wrong Codex stops here
        return update

    @cached_property
    def codex(self) -> Codex:
        return codex_file.parse(self.codex_text, self.vessel.home.codex_file)

    @property
    def body(self) -> Body:
        home = self.vessel.home
        return Body(home, home.generation(self.cycle.generation or 0), self.codex)

    def save(self) -> None:
        self.vessel.journal.save(self.cycle)

    def tell(self, text: str) -> None:
        self.vessel.journal.log(self.cycle.id, self.cycle.step, text)
        self.vessel.progress(text)


def anchor(update: Update) -> None:
    vessel, home, cycle = update.vessel, update.vessel.home, update.cycle
    update.tell(f"cycle {cycle.id}: anchoring generation {cycle.previous} and a copy of its data")
    for name, repo in cycle.repositories.items():
        home.dream(name).keep("anchors", repo.base, repo.frozen, repo.target)
    cycle.previous_lock = files.file_digest(home.active().lockfile)
    cycle.strays = persist.keep_strays(home, home.active())
    stores = persist.ungathered(Body.of(home), handover.stores(home, vessel.journal, update.codex))
    require_space(home.root, stores, copies=3)
    home.anchor(cycle.id).take(stores, durable=False)


def drop_anchor(update: Update) -> None:
    folder = update.vessel.home.anchor(update.cycle.id).folder
    files.remove(folder)
    files.staging(folder)


def rebase(update: Update) -> None:
    home, cycle = update.vessel.home, update.cycle
    if not cycle.resolves:
        _reuse_fix(update)
    for name, repo in cycle.repositories.items():
        dream = home.dream(name)
        repo.base_label, repo.target_label = dream.describe(repo.base), dream.describe(repo.target)
        if repo.moves:
            update.tell(f"rebasing {name} from {repo.base_label} onto {repo.target_label}")
        repo.tip = repo.tip or dream.rebase(repo.base, repo.frozen, repo.target, committer(cycle))
        dream.keep("candidates", repo.tip)
        if repo.moves or repo.tip != repo.running or name == CORE:
            _describe(dream, repo, by_hand=bool(cycle.resolves))
    for name, repo in cycle.repositories.items():
        _require_clean(update, name, repo)


def committer(cycle: Cycle) -> str:
    # jj refuses to write the very same commit twice, which two quick cycles might ask of it.
    return f"LychD (cycle {cycle.id})"


def _reuse_fix(update: Update) -> None:
    """Take the Magus's fix of these same commits, so that it never has to be made twice."""
    cycle = update.cycle
    moves = {name: repo.target for name, repo in cycle.repositories.items() if repo.moves}
    for earlier in update.vessel.journal.cycles():
        fixed = earlier.repositories if earlier.resolves else {}
        if moves != {name: repo.target for name, repo in fixed.items() if repo.moves}:
            continue
        for name, repo in cycle.repositories.items():
            if name in fixed and fixed[name].frozen == repo.frozen != fixed[name].tip:
                repo.tip, cycle.resolves = fixed[name].tip, earlier.resolves
        if cycle.resolves:
            return


def _describe(dream: Dream, repo: Repository, *, by_hand: bool) -> None:
    commits = dream.log(repo.base, repo.target, "%h %s")
    repo.commit_count, repo.commits = len(commits), commits[:COMMITS_KEPT]
    repo.rewritten = not dream.contains(repo.target, repo.base)
    before = dream.changes(repo.frozen, repo.base)
    now = before if repo.tip == repo.frozen else dream.changes(repo.tip, repo.target)
    after = {change.id: change for change in now}
    unpromoted = dream.log(repo.running, repo.frozen, "%H")
    for change in before:
        result = after.pop(change.id, None)
        record = LocalChange(id=change.id[:12], subject=change.subject, fate="already upstream")
        if result and result.conflicts:
            record.fate, record.conflicts = "conflict", result.conflicts
        elif result:
            record.fate = "new" if change.commit in unpromoted else "kept"
        repo.changes.append(record)
    for change in after.values():
        repo.changes.append(LocalChange(id=change.id[:12], subject=change.subject, fate="new"))
    if not dream.contains(repo.frozen, repo.running):  # Local was reset, or is on another branch
        have = {change.id for change in before}
        repo.changes += [
            LocalChange(id=change.id[:12], subject=change.subject, fate="no longer in Local")
            for change in dream.changes(repo.running, repo.base, repo.frozen)
            if change.id not in have
        ]
    if by_hand:
        for label, side in (("local", repo.frozen), ("upstream", repo.target)):
            lines = resolving.dropped_lines(dream, repo.base, side, repo.tip)
            repo.dropped += [f"{label}: {line}" for line in lines]


def _require_clean(update: Update, name: str, repo: Repository) -> None:
    home, dream = update.vessel.home, update.vessel.home.dream(name)
    if conflict := next((change for change in repo.changes if change.conflicts), None):
        raise Unfit(
            f"The local change {conflict.subject!r} in {name} conflicts with upstream's "
            f"{repo.target_label}, in {', '.join(conflict.conflicts)}."
        )
    if repo.tip == repo.running:
        return
    if marked := resolving.leftover_markers(dream, repo.target, repo.tip):
        raise Unfit(f"Conflict markers are left in {', '.join(marked)} of {name}.")
    local = home.local(name)
    if taken := local.collisions(repo.frozen, repo.tip):
        raise Unfit(
            f"Upstream adds {', '.join(taken)}, which {local.folder} already has, uncommitted.",
            "Move your own away, then run `lychd evolve --retry`.",
        )
    linked = tuple(update.codex.linked)
    if name == CORE and linked and (hidden := dream.changed(repo.running, repo.tip, paths=linked)):
        update.cycle.notes.append(
            f"The update changes {', '.join(hidden)}; the body goes on seeing yours in {home.data}."
        )


def build(update: Update) -> None:
    from lychd.forge.build import Familiar
    from lychd.forge.build import build as forge

    home, cycle = update.vessel.home, update.cycle
    used = [update.vessel.journal.fact("last generation") or 0, home.generations()[-1].number]
    cycle.generation = max(used) + 1
    update.save()
    update.tell(f"building generation {cycle.generation}")
    sources = {
        name: Source(base=repo.target, tip=repo.tip, label=repo.target_label)
        for name, repo in cycle.repositories.items()
    }
    old = home.active().manifest
    forge(update.body, sources, update.codex_text, Familiar.of(old))
    new = update.body.generation.manifest
    cycle.notes += new.notes
    before, after = ({"Python": m.python_version, **m.pins} for m in (old, new))
    cycle.dependencies = [
        f"{name} {before.get(name, '(absent)')} -> {after.get(name, '(removed)')}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]


def drop_generation(update: Update) -> None:
    if update.cycle.generation:
        files.remove(update.vessel.home.generation(update.cycle.generation).folder)


def verify(update: Update) -> None:
    from lychd import verify as verification

    home, cycle, codex = update.vessel.home, update.cycle, update.codex
    update.tell("verifying in the Tomb: tests, imports, migration and trial boot")
    running = Body.of(home)
    # Both get today's Tomb, so that a difference between them is the update's doing.
    tested = running.codex.body.model_copy(update={"test_services": codex.body.test_services})
    running = replace(
        running, codex=running.codex.model_copy(update={"tomb": codex.tomb, "body": tested})
    )
    cycle.suites, cycle.rehearsal = verification.verify(
        update.body, running, home.anchor(cycle.id).stores
    )
    drop_anchor(update)
    faults = [_fault(suite) for suite in cycle.suites if suite.failures]
    if faults or cycle.rehearsal.failure:
        raise Unfit(" ".join(filter(None, [*faults, cycle.rehearsal.failure])), _hint(cycle))


def _fault(suite: Suite) -> str:
    kinds = {
        "broken by the update": suite.broken,
        "new": suite.failed_new,
        "failing in the running generation too": suite.failed_before,
    }
    counts = ", ".join(f"{len(tests)} {kind}" for kind, tests in kinds.items() if tests)
    said = f" ({last_words(next(iter(suite.traces.values())))})" if suite.never_started else ""
    return f"Tests of {suite.name} fail: {counts}{said}."


def _hint(cycle: Cycle) -> str:
    if any(suite.broken for suite in cycle.suites) or (cycle.rehearsal and cycle.rehearsal.failure):
        return ""
    if dead := [suite for suite in cycle.suites if suite.never_started]:
        whole = any(WHOLE in suite.failures for suite in dead)
        return (
            "None of them passes in the Tomb, even without the update; `lychd show` has the "
            "traces. In the Codex, check `test` and `test_requires`, and supply any settings that "
            "they need under [tomb.files] or [tomb.env]. To do without them: "
        ) + ('`test = ""`.' if whole else "`lychd known-failures`.")
    if any(suite.failed_new for suite in cycle.suites):
        return (
            "If the new tests fail only for want of a network or a service, record them with "
            "`lychd known-failures --new`, then run `lychd evolve`. Otherwise: `lychd resolve`."
        )
    return (
        "The update broke none of them. Record them with `lychd known-failures`, "
        "then run `lychd evolve`."
    )
