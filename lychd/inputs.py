"""The `fetch` step: what is new upstream, in Local or in the Codex, and was it tried before?"""

from lychd.body import Body
from lychd.candidate import Update
from lychd.codex import CORE, Codex
from lychd.codex.upstream import Upstream
from lychd.records import Cycle, Repository
from lychd.vessel import Vessel
from lychd_base.errors import LychdError
from lychd_base.files import digest
from lychd_base.threads import side_by_side
from lychd_crypt import signatures, submodules, upstream
from lychd_crypt.dream import NOTHING, Dream


def fetch(update: Update, to: str | None) -> dict[str, str]:
    """For each repository, upstream's commit to go to. Local is left as it is."""
    vessel, bases = update.vessel, update.vessel.bases
    require_known(vessel, update.codex)
    vessel.progress("fetching upstream")
    remotes, others = update.codex.repositories, to if to == "current" else None

    def target(name: str) -> str:
        wanted = to if name == CORE else others
        return _target(vessel.home.dream(name), remotes[name], bases[name], wanted)

    return side_by_side(target, remotes)


def require_known(vessel: Vessel, codex: Codex) -> None:
    if unknown := [name for name in codex.extensions if name not in vessel.bases]:
        raise LychdError(
            f"The Codex lists the extension {unknown[0]}, which this home does not have.",
            "Take its table out, and use `lychd extension add`.",
        )


def gather(update: Update, targets: dict[str, str], *, commits: bool = True) -> bool:
    """Freeze Local, and fill in the cycle's inputs. False if they are what already runs."""
    home, codex, cycle = update.vessel.home, update.codex, update.cycle
    bases, running = update.vessel.bases, home.active().manifest.sources

    def freeze(name: str) -> Repository:
        local = home.local(name, codex)
        frozen, left_out = local.freeze() if commits else local.glimpse()
        submodules.require_recorded(local.dream, frozen, local.folder, local.private)
        return Repository(
            base=bases[name],
            running=running[name].tip if name in running else NOTHING,
            frozen=frozen,
            target=targets[name],
            left_out=left_out,
        )

    cycle.repositories |= side_by_side(freeze, targets)
    describe(update)
    return bool(cycle.added or cycle.removed or cycle.settings) or any(
        repo.moves or home.dream(name).changed(repo.running, repo.frozen)
        for name, repo in cycle.repositories.items()
    )


def _target(dream: Dream, remote: Upstream, base: str, to: str | None) -> str:
    if not remote.url or to == "current":
        return base
    upstream.fetch(dream, remote.url)
    commit, tag = (
        upstream.named(dream, to) if to else upstream.newest(dream, remote.branch, remote.tags)
    )
    if commit == base or (tag and not to and dream.contains(base, commit)):  # never downhill
        return base
    signatures.require(dream, remote.signers, commit, tag)
    return commit


def describe(update: Update) -> None:
    """Record how the cycle's repositories and the Codex stand to the active generation."""
    codex, cycle, running = update.codex, update.cycle, Body.of(update.vessel.home)
    repositories, sources = cycle.repositories, running.generation.manifest.sources
    cycle.previous, cycle.codex = running.generation.number, codex.digest
    cycle.added = [name for name in repositories if name not in sources]
    cycle.removed = [name for name in sources if name not in repositories]
    settings = (codex.run_digest, codex.build_digest)
    if settings != (running.codex.run_digest, running.codex.build_digest):
        cycle.settings = codex.run_digest
    cycle.content = digest(settings, sorted((n, repo.frozen) for n, repo in repositories.items()))
    targets = sorted((name, repo.target) for name, repo in repositories.items())
    cycle.inputs = digest(cycle.content, targets, cycle.codex, cycle.previous)


def failed_before(vessel: Vessel, new: Cycle) -> Cycle | None:
    """The earlier cycle that makes this one pointless, or unwanted, without `--retry`."""
    for old in vessel.journal.mentioning(new.content, *(target for _, target in moves(new))):
        if old.kind != "update" or old.state == "interrupted":
            continue
        if moves(old) & moves(new) if moves(old) else _is_same_local_change(old, new):
            pointless = (old.state, old.inputs) == ("rejected", new.inputs)
            pointless &= not old.worth_retrying
            return old if pointless or vessel.journal.is_unwanted(old) else None
    return None


def moves(cycle: Cycle) -> set[tuple[str, str]]:
    return {(name, repo.target) for name, repo in cycle.repositories.items() if repo.moves}


def _is_same_local_change(old: Cycle, new: Cycle) -> bool:
    return old.content == new.content and not moves(new)
