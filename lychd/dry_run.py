"""`evolve --dry-run`: fetch and try the rebase. Nothing is committed, built, run or recorded."""

import time

from lychd import candidate, inputs
from lychd.candidate import Update
from lychd.cycle import refuse_while_resolving
from lychd.records import Cycle
from lychd.vessel import Vessel
from lychd_base.errors import LychdError


class _Unrecorded(Update):
    @property
    def committer(self) -> str:
        return f"LychD (dry run {time.time_ns()})"  # two may fall within one second

    def tell(self, text: str) -> None:
        self.vessel.progress(text)


def foresee(vessel: Vessel, to: str | None) -> tuple[Cycle | None, Cycle | None]:
    """What a cycle would begin with, if anything is new; and one that it would be skipped for."""
    vessel.await_resident()
    with vessel.locked():
        refuse_while_resolving(vessel)
        if (open_one := vessel.journal.unsettled()) and open_one.consent:
            raise LychdError(f"Cycle {open_one.id} has not settled.", "`lychd up` finishes it.")
        update = _Unrecorded.begin(vessel)
        if not inputs.gather(update, inputs.fetch(update, to), commits=False):
            return None, None
        candidate.rebase(update)
        for repo in update.cycle.repositories.values():
            for change in repo.changes:
                change.subject = change.subject or "(edits that are not committed yet)"
        return update.cycle, inputs.failed_before(vessel, update.cycle)
