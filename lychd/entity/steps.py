"""What the extensions have to do with a cycle. With none enabled, nothing of them is imported."""

from contextlib import suppress

from lychd import codex
from lychd.body import Body
from lychd.candidate import Update
from lychd.records import Cycle
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError


def survive(update: Update) -> None:
    if update.codex.enabled:
        from lychd.entity import survival

        survival.require(update)


def before_switch(vessel: Vessel, cycle: Cycle) -> None:
    """Consent is given, and not yet recorded: if this fails, a candidate goes on waiting."""
    home = vessel.home
    files.remove(home.state_save_point(cycle.id).folder)  # of an earlier attempt
    if cycle.kind == "update" and codex.resident(home.codex_file).enabled:
        from lychd.entity import live

        vessel.progress("telling the extensions of the update")
        consent = "magus" if cycle.needs_consent else "codex"
        event = live.event("before-update", cycle, consent=consent, **live.paths(home, cycle))
        report = live.examine(Body.of(home), events=[event])
        cycle.notes += report.faults
        if report.refusal:
            cycle.needs_consent = cycle.needs_consent or ["an extension held it up"]
            vessel.journal.save(cycle)
            vessel.journal.log(cycle.id, "before-update", report.refusal)
            raise LychdError(
                f"An extension stopped the update. {report.refusal}",
                f"Nothing was stopped or changed. Cycle {cycle.id} still waits: "
                "`lychd approve` tries again, and `lychd deny` drops it.",
            )
    # Here it costs no downtime. A Vessel that is the body stops, so its Reactor takes the copy.
    if cycle.kind != "start" and not home.is_itself and home.state_file.exists():
        home.state_save_point(cycle.id).take(
            {"state": home.state_file}, salvage=cycle.kind == "rollback"
        )


def ended(vessel: Vessel, cycle: Cycle) -> None:
    """The outcome stands, whatever the extensions make of it."""
    if cycle.kind == "start" or cycle.state in ("stale", "interrupted"):
        return
    with suppress(LychdError):  # a rollback does not depend on a sound Codex
        if codex.resident(vessel.home.codex_file).enabled:
            _tell_of_the_end(vessel, cycle)


def _tell_of_the_end(vessel: Vessel, cycle: Cycle) -> None:
    from lychd.entity import live

    has_gone_back = cycle.state == ("restored" if cycle.kind == "rollback" else "rolled-back")
    names = ["cycle-ended", *(["after-rollback"] if has_gone_back else [])]
    if live.has_host(body := Body.of(vessel.home)):
        try:
            report = live.examine(body, events=[live.event(name, cycle) for name in names])
            cycle.notes += filter(None, [*report.faults, report.refusal])
        except LychdError as error:
            cycle.notes.append(error.message)
