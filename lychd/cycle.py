"""The update cycle. Before STEPS comes `fetch`; after consent, `switch` and `settle`."""

from dataclasses import dataclass

from lychd import anchor, candidate, consent, git_locks, inputs, reserve, switching
from lychd.candidate import Update
from lychd.codex import Codex
from lychd.codex.upstream import without_credentials
from lychd.entity import steps as entity
from lychd.host import containers
from lychd.records import Cycle, State
from lychd.smith import steps as smith
from lychd.steps import Step, backward, forward
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError, Unfit
from lychd_crypt import resolving
from lychd_snapshots.snapshot import require_space

STEPS = [
    Step("anchor", anchor.take, undo=anchor.drop),
    Step("rebase", candidate.rebase),  # in the Dream, which the next cycle starts afresh
    Step("repair", smith.repair),  # conflicts; likewise
    Step("build", candidate.build, undo=candidate.drop_generation),
    Step("mend", smith.mend),  # uses of an API that changed, which only a build can show
    Step("verify", smith.verify),
    Step("survive", entity.survive),
    Step("consent", consent.weigh),
]


@dataclass(frozen=True)
class Outcome:
    name: str
    cycle: Cycle | None = None

    @classmethod
    def of(cls, cycle: Cycle) -> "Outcome":
        return cls(cycle.state, cycle)


def evolve(vessel: Vessel, to: str | None = None, *, retry: bool = False) -> Outcome:
    """One cycle, for upstream's changes, local ones, or both."""
    vessel.await_resident()
    with vessel.locked():
        update = Update.begin(vessel)
        recover(vessel)
        refuse_while_resolving(vessel)
        return advance(update, inputs.fetch(update, to), retry=retry)


def advance(
    update: Update, targets: dict[str, str], *, retry: bool = False, hold: bool = False
) -> Outcome:
    """A cycle towards these commits of upstream's, if one is of use. The caller holds the lock."""
    vessel, is_new = update.vessel, inputs.gather(update, targets)
    waiting = vessel.journal.unsettled()
    if waiting and waiting.inputs == update.cycle.inputs:
        return Outcome.of(waiting)
    if is_new and not retry and (earlier := inputs.failed_before(vessel, update.cycle)):
        return Outcome("skipped", earlier)
    withdraw_waiting(vessel, "Its inputs are no longer the newest.")
    return prepare(update, hold=hold) if is_new else Outcome("up-to-date")


def prepare(update: Update, *, hold: bool = False) -> Outcome:
    """Make and verify a candidate. If the Codex has consented, switch to it, unless it is held."""
    vessel, cycle, codex = update.vessel, update.cycle, update.codex
    containers.require_host(vessel.home, codex)
    update.codex_text = without_credentials(update.codex_text)  # the generation keeps this
    reserve.hold(vessel.home, {})
    try:
        _make(update)
    except Unfit as fault:
        cycle.hint, cycle.trace = fault.hint, fault.trace
        return close(vessel, cycle, "rejected", fault.message)
    except BaseException as error:
        close(vessel, cycle, "interrupted", str(error) or "It was interrupted.")
        raise
    reserve.drop(vessel.home)
    cycle.state = "awaiting-consent"
    if hold and not cycle.needs_consent:
        cycle.needs_consent = [consent.HELD]
    update.save()
    if cycle.needs_consent:
        return Outcome.of(cycle)
    return Outcome.of(switching.promote(vessel, cycle, consent.grant(codex)))


def _make(update: Update) -> None:
    try:
        forward(STEPS, update)
    except Unfit:
        require_space(update.vessel.home.root, {}, copies=0)  # or the candidate is not to blame
        raise
    # No sooner: a candidate that fails need never reach the disk, and is then quick to delete.
    files.sync_file_system(update.body.generation.folder)


def approve(vessel: Vessel, number: int | None = None) -> Outcome:
    with vessel.locked():
        codex = vessel.home.codex()
        finished = recover(vessel)
        if (
            finished
            and finished.kind == "update"
            and finished.consent
            and number in (None, finished.id)
        ):
            return Outcome.of(finished)  # an earlier `approve` died while it waited
        refuse_while_resolving(vessel)
        cycle = _chosen(vessel, number, also="stale")
        if cycle.state == "stale":
            return Outcome.of(cycle)
        if reason := why_stale(vessel, cycle, codex):
            return close(vessel, cycle, "stale", reason)
        return Outcome.of(switching.promote(vessel, cycle, "magus"))


def why_stale(vessel: Vessel, cycle: Cycle, codex: Codex) -> str | None:
    if cycle.codex != codex.digest:
        return "The Codex changed after it was verified."
    if cycle.previous != vessel.home.active().number:
        return "The active generation changed after it was made."
    return None


def deny(vessel: Vessel, number: int | None = None, reason: str = "") -> Outcome:
    with vessel.locked():
        recover(vessel)
        if (open_one := vessel.journal.fact("resolving")) and number in (None, open_one["cycle"]):
            for name in open_one["repositories"]:
                resolving.close(vessel.home.dream(name))
            vessel.journal.set_fact("resolving", None)
            return Outcome("denied", vessel.journal.cycle(open_one["cycle"]))
        return close(vessel, _chosen(vessel, number), "denied", reason or "The Magus denied it.")


def _chosen(vessel: Vessel, number: int | None, also: str = "") -> Cycle:
    journal = vessel.journal
    cycle = journal.cycle(number) if number is not None else journal.unsettled() or journal.latest()
    if cycle and cycle.state in ("awaiting-consent", also):
        return cycle
    raise LychdError(
        f"Cycle {number} is not waiting for consent: it is {cycle.state}."
        if cycle and number
        else "No candidate is waiting for consent.",
        "`lychd evolve` makes one.",
    )


def close(vessel: Vessel, cycle: Cycle, state: State, reason: str) -> Outcome:
    """End a cycle that never reached the switch. Its record and its commits stay."""
    reserve.drop(vessel.home)
    reached = cycle.step
    cycle.state, cycle.reason = state, reason
    backward(STEPS, Update(vessel, cycle))
    cycle.step, cycle.undoing, cycle.settled = reached, False, True
    vessel.journal.save(cycle)
    vessel.journal.log(cycle.id, state, reason)
    entity.ended(vessel, cycle)
    return Outcome.of(cycle)


def withdraw_waiting(vessel: Vessel, reason: str) -> None:
    if waiting := vessel.journal.unsettled():
        close(vessel, waiting, "stale", reason)


def recover(vessel: Vessel, *, wait: bool = True, must_settle: bool = True) -> Cycle | None:
    """Finish what a dead command began, and return that cycle. The caller holds the lock."""
    git_locks.clear(vessel)
    cycle = vessel.journal.unsettled()
    if not cycle or cycle.state == "awaiting-consent":
        reserve.drop(vessel.home)
        return None
    if cycle.consent:
        if cycle.state in ("switching", "stuck") and not wait:
            return None
        return switching.see_through(vessel, cycle, must_settle=must_settle)
    if cycle.state == "preparing":
        return close(vessel, cycle, "interrupted", "The command that ran it died.").cycle
    return close(vessel, cycle, cycle.state, cycle.reason).cycle


def refuse_while_resolving(vessel: Vessel) -> None:
    if open_one := vessel.journal.fact("resolving"):
        raise LychdError(
            f"Cycle {open_one['cycle']} is being fixed by hand.",
            "Finish with `lychd resolve`, or give it up with `lychd deny`.",
        )
