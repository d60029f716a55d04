"""Hand a failed candidate to the Magus, and verify it again once it is fixed."""

import time
from dataclasses import dataclass
from pathlib import Path

from lychd import candidate, inputs
from lychd.candidate import Update
from lychd.codex import CORE
from lychd.cycle import Outcome, prepare, recover, withdraw_waiting
from lychd.records import Cycle, Repair, Repository
from lychd.smith import remembered
from lychd.smith.conflicts import Resolver
from lychd.vessel import Vessel
from lychd_base.errors import LychdError
from lychd_crypt import resolving


@dataclass(frozen=True)
class Handed:
    """The candidate is checked out, and waits for edits."""

    cycle: Cycle
    folders: dict[str, Path]
    conflicts: list[Path]


class _Fix(Update):
    """The failed cycle's candidate as the Magus works on it. The cycle's record stays as it was."""

    @property
    def committer(self) -> str:
        return f"LychD (cycle {self.cycle.id}, fix {time.time_ns()})"

    def take_edits(self, name: str) -> str:
        """Remember what the Magus resolved, and let the rules go on from there."""
        dream, repo = self.vessel.home.dream(name), self.cycle.repositories[name]
        before = resolving.first_conflict(dream, dream.tip(), repo.target)
        tip = resolving.take_edits(dream, self.committer)
        for after in dream.changes(tip, repo.target) if before else ():
            if before and after.id == before.id and after.conflicts != before.conflicts:
                self.cycle.repairs += remembered.by_hand(self, name, before, after)
                candidate.move_to(self, name, tip)
                if self.codex.smith.attempts:
                    Resolver(self, name).run()
                return repo.tip
        return tip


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
            return _hand_over(vessel, failed, tips, failed.repairs)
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
        fix = _Fix(vessel, failed.model_copy(deep=True), update.codex_text)
        fix.cycle.repairs = [Repair(**one) for one in open_one.get("repairs", [])]
        tips = {name: fix.take_edits(name) for name in failed.repositories}
        if (handed := _hand_over(vessel, failed, tips, fix.cycle.repairs)).conflicts:
            return handed

        update.cycle.resolves, update.cycle.repairs = failed.id, fix.cycle.repairs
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


def _hand_over(
    vessel: Vessel, failed: Cycle, tips: dict[str, str], repairs: list[Repair]
) -> Handed:
    handed = Handed(failed, {}, [])
    for name, tip in tips.items():
        dream = vessel.home.dream(name)
        conflict = resolving.open_for_edits(dream, tip, failed.repositories[name].target)
        handed.folders[name] = dream.folder
        handed.conflicts.extend(
            dream.folder / path for path in (conflict.conflicts if conflict else ())
        )
    so_far = [repair.model_dump() for repair in repairs]
    open_one = {"cycle": failed.id, "repositories": list(tips), "repairs": so_far}
    vessel.journal.set_fact("resolving", open_one)
    return handed
