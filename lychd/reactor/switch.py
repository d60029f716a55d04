"""The switch from one generation to another. Once consented to, it runs to its end."""

import time
import traceback
from contextlib import suppress

from lychd import persist, reserve
from lychd.host import account
from lychd.reactor import data, live, old_service, ready_copies, rebirth, services, situation
from lychd.reactor.work import Switch
from lychd.records import Cycle, State
from lychd.steps import Step, backward, forward
from lychd_base.errors import LychdError, Unfit

SUCCESS: dict[str, State] = {"update": "promoted", "rollback": "restored", "start": "started"}
MOST_DEATHS = 4  # of the Reactor in one step, which is then taken to be what kills it


def check(switch: Switch) -> None:
    """All that can fail, or be done, while the old generation still serves."""
    cycle = switch.cycle
    live.secrets_of(switch.new)
    if cycle.kind == "update" and (strays := switch.new.generation.strays()):
        raise LychdError(f"The candidate was changed after it was verified: {strays[0]}.")
    old_service.check(switch)
    _require_services(switch)
    account.refuse_links_out(switch.old, switch.new)
    if switch.supervisor.body:
        data.start_ahead(switch)
        switch.waiting += filter(None, [switch.migration])
        switch.waiting += switch.supervisor.runner.start_ahead(switch.new)
    persist.keep_strays(switch.home, switch.old.generation)
    data.prepare(switch)
    for waiting in switch.waiting:
        waiting.await_imports()


def _require_services(switch: Switch) -> None:
    """A rollback is only told: it may be the very cure, and must not wait for a service."""
    for fault in services.faults(switch.new):
        if switch.cycle.kind != "rollback":
            again = "up" if switch.cycle.kind == "start" else "evolve --retry"
            raise LychdError(fault, f"Once it is back, run `lychd {again}`.")
        if fault not in switch.cycle.notes:
            switch.cycle.notes.append(fault)


def stop_old(switch: Switch) -> None:
    if switch.cycle.previous:
        switch.tell(f"stopping generation {switch.cycle.previous}")
    switch.stopped_at = time.monotonic()
    switch.supervisor.stop()
    old_service.retire(switch)
    account.refuse_links_out(switch.old, switch.new)
    persist.gather(switch.old, switch.new.codex)


def start_old(switch: Switch) -> None:
    old_service.reinstate(switch)
    if not (switch.cycle.previous and switch.journal.fact("up")):
        return
    switch.tell(f"starting generation {switch.cycle.previous} again")
    try:
        switch.supervisor.stop()
        switch.supervisor.start(switch.old)
        switch.supervisor.await_health()
    except (LychdError, OSError) as error:  # code and data are back, and the Reactor retries
        switch.cycle.notes.append(f"The body is DOWN. {error}")


def flip(switch: Switch) -> None:
    switch.home.activate(switch.new.generation.number)


def flip_back(switch: Switch) -> None:
    switch.home.activate(switch.old.generation.number)


def start_new(switch: Switch) -> None:
    switch.tell(f"starting generation {switch.cycle.generation}")
    switch.cycle.launched = True
    switch.save()
    if switch.journal.fact("up") and switch.old.codex.body.listen:  # requests may be waiting
        switch.supervisor.try_apart(switch.new)
    switch.supervisor.start(switch.new)
    switch.supervisor.await_health()
    if switch.stopped_at and switch.cycle.previous:
        switch.cycle.downtime = round(time.monotonic() - switch.stopped_at, 2)


def stop_new(switch: Switch) -> None:
    switch.supervisor.stop()
    persist.gather(switch.new, switch.new.codex)


def probation(switch: Switch) -> None:
    if switch.cycle.kind != "start":
        switch.tell(f"healthy; on probation for {switch.new.codex.body.probation:g} s")
        switch.supervisor.probation()
    _require_services(switch)


STEPS = [
    Step("check", check),
    Step("stop", stop_old, undo=start_old),
    Step("handover", data.copy_in, undo=data.take_out),
    Step("save", data.save),
    Step("state", rebirth.save, undo=rebirth.put_back),
    Step("migrate", data.migrate, undo=data.unmigrate),
    Step("flip", flip, undo=flip_back),
    Step("start", start_new, undo=stop_new),
    Step("probation", probation),
    Step("rebirth", rebirth.check),
]


def carry_out(switch: Switch) -> None:
    try:
        _carry_out(switch)
    finally:
        for waiting in switch.waiting:
            waiting.close()
        ready_copies.drop(switch.home)


def _carry_out(switch: Switch) -> None:
    cycle = switch.cycle
    if cycle.state in (*SUCCESS.values(), "rolled-back"):
        return None  # done by a Reactor that died before it could answer
    if cycle.state not in ("switching", "stuck") or not cycle.consent:
        raise LychdError(f"The Reactor refused to switch: cycle {cycle.id} has no consent.")
    if not cycle.undoing:
        try:
            _resume(switch)
            forward(STEPS, switch)
        except Exception as error:
            _record(cycle, error)
        else:
            return _finish(switch, SUCCESS[cycle.kind])
    try:
        reserve.spend(switch.home)
        ready_copies.drop(switch.home)
        if not cycle.undoing:
            switch.tell(cycle.reason)
        cycle.state = "switching"
        backward(STEPS, switch)
    except Exception as error:
        raise _stuck(switch, error) from None
    return _finish(switch, "rolled-back")


def _resume(switch: Switch) -> None:
    """Take over from a Reactor that died, if one did."""
    cycle, names = switch.cycle, [step.name for step in STEPS]
    if cycle.step not in names:
        return
    place, (before, deaths) = [cycle.id, cycle.step], switch.journal.fact("deaths") or (None, 0)
    deaths = deaths + 1 if place == before else 1
    switch.journal.set_fact("deaths", [place, deaths])
    if deaths >= MOST_DEATHS:
        raise LychdError(
            f"The Reactor died {deaths} times in the `{cycle.step}` step.",
            "See whether the host ran out of memory.",
        )
    if names.index(cycle.step) > names.index("start"):  # the body did not outlive that Reactor
        cycle.step = "start"


def _stuck(switch: Switch, error: Exception) -> LychdError:
    cycle = switch.cycle
    with suppress(LychdError):  # if it will not stop, that is said below
        switch.supervisor.stop()
    reserve.drop(switch.home)
    cycle.state, cycle.undoing = "stuck", True
    message = f"Cycle {cycle.id} failed, and so did undoing its `{cycle.step}` step: {error}"
    with switch.journal.together():
        switch.save()
        switch.journal.log(cycle.id, "stuck", message)
    return LychdError(message, "\n".join(situation.describe(switch.home, cycle)))


def _record(cycle: Cycle, error: Exception) -> None:
    if isinstance(error, LychdError):
        cycle.reason, cycle.hint = error.message, error.hint
        cycle.trace = error.trace if isinstance(error, Unfit) else ""
    else:
        cycle.reason, cycle.trace = (
            f"The `{cycle.step}` step failed: {error}.",
            traceback.format_exc(),
        )


def _finish(switch: Switch, state: State) -> None:
    stays_up = state == "started" or (state == "promoted" and old_service.was_running(switch))
    if not (stays_up or switch.journal.fact("up")):
        switch.supervisor.stop()  # it was down, and ran only to show its health
    switch.cycle.state = state
    reserve.drop(switch.home)
    with switch.journal.together():
        switch.save()
        if stays_up:
            switch.journal.set_fact("up", True)
        if state != "rolled-back":
            switch.journal.set_fact("started", True)
