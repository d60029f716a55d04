"""The `fetch` step: what is new upstream, in Local or in the Codex, and was it tried before?"""

from lychd.body import Body
from lychd.candidate import Update
from lychd.codex import CORE
from lychd.codex.upstream import Upstream
from lychd.records import Cycle, Repository
from lychd.vessel import Vessel
from lychd_base.errors import LychdError
from lychd_base.files import digest
from lychd_crypt import upstream
from lychd_crypt.dream import NOTHING, Dream


def fetch(update: Update, to: str | None) -> bool:
    """Fill in the cycle's inputs. False if they are what already runs."""
    vessel, home, codex, cycle = update.vessel, update.vessel.home, update.codex, update.cycle
    bases, running = vessel.bases, home.active().manifest.sources
    if unknown := [name for name in codex.extensions if name not in bases]:
        raise LychdError(
            f"The Codex lists the extension {unknown[0]}, which this home does not have.",
            "Take its table out, and use `lychd extension add`.",
        )
    vessel.progress("fetching upstream")
    # Every upstream first: one that is unreachable then leaves Local as it was.
    others = to if to == "current" else None
    targets = {
        name: _target(home.dream(name), remote, bases[name], to if name == CORE else others)
        for name, remote in codex.repositories.items()
    }
    for name, target in targets.items():
        frozen, left_out = home.local(name, codex).freeze()
        cycle.repositories[name] = Repository(
            base=bases[name],
            running=running[name].tip if name in running else NOTHING,
            frozen=frozen,
            target=target,
            left_out=left_out,
        )
    describe(update)
    return bool(cycle.added or cycle.removed or cycle.settings) or any(
        repo.moves or home.dream(name).changed(repo.running, repo.frozen)
        for name, repo in cycle.repositories.items()
    )


def _target(dream: Dream, remote: Upstream, base: str, to: str | None) -> str:
    if not remote.url or to == "current":
        return base
    upstream.fetch(dream, remote.url)
    if to:
        return upstream.named(dream, to)
    newest = upstream.newest(dream, remote.branch, remote.tags)
    return base if remote.tags and dream.contains(base, newest) else newest  # never downhill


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
    unwanted = {cycle.id for cycle in vessel.journal.unwanted()}
    for old in vessel.journal.cycles():
        if old.kind != "update" or old.state == "interrupted":
            continue
        if _moves(old) & _moves(new) if _moves(old) else _is_same_local_change(old, new):
            pointless = (old.state, old.inputs) == ("rejected", new.inputs)
            pointless &= not old.worth_retrying
            return old if pointless or old.id in unwanted else None
    return None


def _moves(cycle: Cycle) -> set[tuple[str, str]]:
    return {(name, repo.target) for name, repo in cycle.repositories.items() if repo.moves}


def _is_same_local_change(old: Cycle, new: Cycle) -> bool:
    return old.content == new.content and not _moves(new)
