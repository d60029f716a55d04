"""The steps that make a candidate. None of them changes what the service uses."""

from dataclasses import dataclass
from functools import cached_property

from lychd import codex as codex_file
from lychd.body import Body
from lychd.codex import CORE, Codex
from lychd.records import Cycle, LocalChange, Repository
from lychd.vessel import Vessel
from lychd_base import removing
from lychd_base.errors import Unfit
from lychd_crypt import contents, history, resolving, submodules, vcs
from lychd_crypt.dream import Dream
from lychd_crypt.generation import Source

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

    @property
    def committer(self) -> str:
        # jj refuses to write the very same commit twice, which two quick cycles might ask of it.
        return f"LychD (cycle {self.cycle.id})"

    def save(self) -> None:
        self.vessel.journal.save(self.cycle)

    def tell(self, text: str) -> None:
        self.vessel.journal.log(self.cycle.id, self.cycle.step, text)
        self.vessel.progress(text)


def rebase(update: Update) -> None:
    home, cycle = update.vessel.home, update.cycle
    if not cycle.resolves:
        _reuse_fix(update)
    running = home.active().manifest.sources
    last = None if cycle.resolves else _plainly_rebased(update)
    for name, repo in cycle.repositories.items():
        dream, old = home.dream(name), running.get(name)
        stays = name != CORE and old and old.base == repo.base == repo.target
        repo.base_label = old.label if old and stays else dream.describe(repo.base)
        repo.target_label = dream.describe(repo.target) if repo.moves else repo.base_label
        if repo.moves:
            contents.require_within_limits(dream, repo.target)
            update.tell(f"rebasing {name} from {repo.base_label} onto {repo.target_label}")
        if last and _take_over(repo, last.repositories.get(name)):
            continue
        if not repo.tip:
            _gather_moved_submodules(update, name)
        tip = repo.tip or history.replay(
            dream, repo.base, repo.frozen, repo.target, update.committer
        )
        move_to(update, name, tip)


def _plainly_rebased(update: Update) -> Cycle | None:
    """The cycle just before, if nothing but the rebase shaped its commits, and none of them ran."""
    last = update.vessel.journal.latest(before=update.cycle.id)
    if not last or last.resolves or last.repairs or last.attempts or last.consent:
        return None
    return last if last.kind == "update" and last.state in ("denied", "stale", "rejected") else None


def _take_over(repo: Repository, old: Repository | None) -> bool:
    """The same commits would be rebased to the same result."""
    same = {"base", "running", "frozen", "target"}
    if not (old and old.tip) or old.model_dump(include=same) != repo.model_dump(include=same):
        return False
    repo.tip, repo.rewritten, repo.changes = old.tip, old.rewritten, old.changes
    repo.commits, repo.commit_count = old.commits, old.commit_count
    return True


def _gather_moved_submodules(update: Update, name: str) -> None:
    """Where both sides have moved one, the rebase needs both commits."""
    repo, dream = update.cycle.repositories[name], update.vessel.home.dream(name)
    if repo.moves and submodules.moved(dream, repo.base, repo.frozen):
        for commit in (repo.frozen, repo.target):
            _gather(update, name, commit)


def _gather(update: Update, name: str, commit: str) -> None:
    local = update.vessel.home.local(name)
    submodules.gather(local.dream, commit, update.codex.repositories[name].url, local.folder)


def move_to(update: Update, name: str, tip: str) -> None:
    """Make this commit the candidate of a repository."""
    repo, dream = update.cycle.repositories[name], update.vessel.home.dream(name)
    repo.tip = tip
    dream.keep("candidates", tip)
    if repo.moves or tip != repo.running or name == CORE:
        _describe(dream, repo, by_hand=bool(update.cycle.resolves))


def _reuse_fix(update: Update) -> None:
    """Take the Magus's fix of these same commits, so that it never has to be made twice."""
    cycle = update.cycle
    moves = {name: repo.target for name, repo in cycle.repositories.items() if repo.moves}
    for earlier in update.vessel.journal.having("resolves"):
        fixed = earlier.repositories
        if moves != {name: repo.target for name, repo in fixed.items() if repo.moves}:
            continue
        for name, repo in cycle.repositories.items():
            if name in fixed and fixed[name].frozen == repo.frozen != fixed[name].tip:
                repo.tip, cycle.resolves = fixed[name].tip, earlier.resolves
                cycle.repairs += [one for one in earlier.repairs if one.repository == name]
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
    had = {change.id: {*change.conflicts, *change.repaired} for change in repo.changes}
    repo.changes, repo.dropped = [], []
    for change in before:
        result = after.pop(change.id, None)
        record = LocalChange(id=change.id[:12], subject=change.subject, fate="already upstream")
        if result and result.conflicts:
            record.fate, record.conflicts = "conflict", result.conflicts
        elif result:
            record.fate = "new" if change.commit in unpromoted else "kept"
        if gone := had.get(record.id, set()) - {*record.conflicts}:  # some were only inherited
            own = dream.git("show", "--format=", "--name-only", "--no-renames", "-z", change.commit)
            record.repaired = sorted(gone.intersection(vcs.names(own)))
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


def require_clean(update: Update, name: str) -> None:
    repo = update.cycle.repositories[name]
    home, dream = update.vessel.home, update.vessel.home.dream(name)
    if conflict := next((change for change in repo.changes if change.conflicts), None):
        raise Unfit(
            f"The local change {conflict.subject!r} in {name} conflicts with upstream's "
            f"{repo.target_label}, in {', '.join(conflict.conflicts)}.",
            "For a submodule, merge the two commits in a clone of it: see docs/checkouts.md."
            if contents.of(dream, repo.target).submodules.keys() & {*conflict.conflicts}
            else "",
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
    """Also builds it again, after a repair."""
    from lychd.forge.build import Familiar
    from lychd.forge.build import build as forge

    home, cycle = update.vessel.home, update.cycle
    used = [update.vessel.journal.fact("last generation") or 0, home.generations()[-1].number]
    cycle.generation = cycle.generation or max(used) + 1
    update.save()
    update.tell(f"building generation {cycle.generation}")
    sources = {
        name: Source(base=repo.target, tip=repo.tip, label=repo.target_label)
        for name, repo in cycle.repositories.items()
    }
    for name, source in sources.items():
        _gather(update, name, source.tip)
    old, built = home.active().manifest, update.body.generation
    familiar = Familiar.of(built if built.is_sealed() else home.active())
    forge(update.body, sources, update.codex_text, familiar, durable=False)
    new = update.body.generation.manifest
    cycle.notes += [note for note in new.notes if note not in cycle.notes]
    before, after = ({"Python": m.python_version, **m.pins} for m in (old, new))
    cycle.dependencies = [
        f"{name} {before.get(name, '(absent)')} -> {after.get(name, '(removed)')}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]


def drop_generation(update: Update) -> None:
    if update.cycle.generation:
        removing.remove(update.vessel.home.generation(update.cycle.generation).folder)
