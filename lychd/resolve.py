"""Hand a failed candidate to the Magus, and verify it again once it is fixed."""

from dataclasses import dataclass
from pathlib import Path

from lychd import inputs
from lychd.candidate import Update
from lychd.codex import CORE
from lychd.cycle import Outcome, prepare, recover, withdraw_waiting
from lychd.records import Cycle, Repository, now
from lychd.vessel import Vessel
from lychd_base.errors import LychdError
from lychd_crypt import resolving


@dataclass(frozen=True)
class Handed:
    """The candidate is checked out, and waits for edits."""

    cycle: Cycle
    folders: dict[str, Path]
    conflicts: list[Path]


def resolve(vessel: Vessel, number: int | None = None) -> Handed | Outcome:
    """The first call opens the candidate. Later ones take the edits, one conflict after another."""
    journal, home = vessel.journal, vessel.home
    with vessel.locked():
        update = Update.begin(vessel)
        recover(vessel)
        if not (open_one := journal.fact("resolving")):
            failed = _failed(vessel, number)
            withdraw_waiting(vessel, f"The fix of cycle {failed.id} took its place.")
            tips = {name: repo.tip for name, repo in failed.repositories.items()}
            return _hand_over(vessel, failed, tips)
        failed = _failed(vessel, open_one["cycle"])
        if number not in (None, failed.id):
            raise LychdError(
                f"Cycle {failed.id} is already being fixed.", "`lychd deny` ends that."
            )
        if update.codex.repositories.keys() != failed.repositories.keys():
            raise LychdError(
                f"The Codex's extensions are no longer those of cycle {failed.id}.",
                "Put them back, or give the fix up with `lychd deny`.",
            )
        by = f"LychD (cycle {failed.id}, {now()})"
        tips = {name: resolving.take_edits(home.dream(name), by) for name in failed.repositories}
        if (handed := _hand_over(vessel, failed, tips)).conflicts:
            return handed

        update.cycle.resolves = failed.id
        for name, repo in failed.repositories.items():
            kept = repo.model_dump(include={"base", "running", "frozen", "target", "left_out"})
            update.cycle.repositories[name] = Repository(**kept, tip=tips[name])
        inputs.describe(update)
        withdraw_waiting(vessel, "The fix was verified again.")
        outcome = prepare(update)  # should this be interrupted, the fix is still open
        for name in tips:
            resolving.close(home.dream(name))
        journal.set_fact("resolving", None)
        return outcome


def _failed(vessel: Vessel, number: int | None) -> Cycle:
    cycle = vessel.journal.latest() if number is None else vessel.journal.cycle(number)
    if not cycle or cycle.kind != "update" or cycle.state not in ("rejected", "rolled-back"):
        raise LychdError(
            f"Cycle {cycle.id} is {cycle.state}: there is nothing to fix."
            if cycle
            else "No cycle has run.",
            "`lychd log` lists the cycles.",
        )
    if cycle.previous != vessel.home.active().number or not cycle.repositories[CORE].tip:
        raise LychdError(
            f"Cycle {cycle.id} was made for another generation than the active one.",
            "Run `lychd evolve --retry` first.",
        )
    return cycle


def _hand_over(vessel: Vessel, failed: Cycle, tips: dict[str, str]) -> Handed:
    handed = Handed(failed, {}, [])
    for name, tip in tips.items():
        dream = vessel.home.dream(name)
        conflict = resolving.open_for_edits(dream, tip, failed.repositories[name].target)
        handed.folders[name] = dream.folder
        handed.conflicts.extend(
            dream.folder / path for path in (conflict.conflicts if conflict else ())
        )
    vessel.journal.set_fact("resolving", {"cycle": failed.id, "repositories": list(tips)})
    return handed
