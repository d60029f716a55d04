"""The switch from one generation to another. Once consented to, it runs to its end."""

import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lychd import persist, secrets
from lychd.body import Body
from lychd.home import Home
from lychd.journal import Journal
from lychd.reactor import handover, live, processes, way_back
from lychd.reactor.supervisor import Supervisor
from lychd.records import WAYS_BACK, Cycle, State
from lychd.steps import Step, backward, forward
from lychd_base.errors import LychdError, Unfit
from lychd_snapshots.snapshot import Snapshot, require_space
from lychd_snapshots.survey import rewritten, survey

SUCCESS: dict[str, State] = {"update": "promoted", "rollback": "restored", "start": "started"}


@dataclass
class Switch:
    home: Home
    journal: Journal
    supervisor: Supervisor
    cycle: Cycle
    stopped_at: float | None = None

    def save(self) -> None:
        self.journal.save(self.cycle)

    def tell(self, text: str) -> None:
        name = f"undo-{self.cycle.step}" if self.cycle.undoing else self.cycle.step
        self.journal.log(self.cycle.id, name, text)

    @cached_property
    def new(self) -> Body:
        return Body.of(self.home, self.cycle.generation)

    @cached_property
    def old(self) -> Body:
        return Body.of(self.home, self.cycle.previous or self.cycle.generation)

    @property
    def save_point(self) -> Snapshot:
        return self.home.save_point(self.cycle.id)

    @property
    def stores(self) -> dict[str, Path]:
        return self.old.stores | self.new.stores

    def restore(self, snapshot: Snapshot) -> None:
        snapshot.restore(self.home.stores(snapshot.stores))

    def note_displaced(self, snapshot: Snapshot) -> None:
        if str(snapshot.folder) not in self.cycle.displaced:
            self.cycle.displaced.append(str(snapshot.folder))
            self.save()


def check(switch: Switch) -> None:
    """All that can fail, or be done, while the old generation still serves."""
    cycle = switch.cycle
    secrets.of(switch.new)
    require_space(switch.home.root, switch.stores, copies=3)
    if cycle.kind == "update" and (strays := switch.new.generation.strays()):
        raise LychdError(f"The candidate was changed after it was verified: {strays[0]}.")
    if not switch.journal.fact("started"):
        handover.require_stopped(switch.new, cycle.handover)
    persist.keep_strays(switch.home, switch.old.generation)
    if cycle.kind == "update" and not cycle.migrate and not switch.save_point.exists():
        switch.save_point.take(persist.ungathered(switch.old, switch.stores))


def stop_old(switch: Switch) -> None:
    if switch.cycle.previous:
        switch.tell(f"stopping generation {switch.cycle.previous}")
    switch.stopped_at = time.monotonic()
    switch.supervisor.stop()
    persist.gather(switch.old, switch.new.codex)


def start_old(switch: Switch) -> None:
    if not (switch.cycle.previous and switch.journal.fact("up")):
        return
    switch.tell(f"starting generation {switch.cycle.previous} again")
    try:
        switch.supervisor.stop()
        switch.supervisor.start(switch.old)
        switch.supervisor.await_health()
    except LychdError as error:  # code and data are back all the same, and the Reactor retries
        switch.cycle.notes.append(f"The body is DOWN. {error.message}")


def copy_in(switch: Switch) -> None:
    if switch.cycle.handover:
        switch.tell(f"copying {', '.join(switch.cycle.handover)} from the checkout")
        handover.copy_in(switch.home, switch.cycle.handover)


def take_out(switch: Switch) -> None:
    if aside := handover.take_out(switch.home, switch.cycle):
        switch.note_displaced(aside)


def save(switch: Switch) -> None:
    if switch.cycle.migrate and (users := processes.others_using(switch.stores.values())):
        raise LychdError(
            f"Another process has the data open, so it cannot be migrated: {', '.join(users)}.",
            "Stop that process first.",
        )
    if switch.cycle.kind != "rollback" and not switch.save_point.exists():
        if switch.stores:
            switch.tell("taking the Save Point")
        switch.save_point.take(switch.stores)


def migrate(switch: Switch) -> None:
    cycle, body = switch.cycle, switch.new
    if cycle.kind == "rollback" and cycle.data != "keep":
        promotions = [switch.journal.cycle(number) for number in cycle.undoes]
        _go_back(switch, promotions, may_displace=cycle.data == "displace")
    elif cycle.migrate and body.migrate:
        saved = survey(switch.save_point.stores)
        if cycle.after_migration:  # a crash cut it short: begin again, from the Save Point
            persist.gather(body, body.codex)
            switch.restore(switch.save_point)
        cycle.after_migration = "unknown"
        switch.tell(f"migrating: {body.migrate}")
        switch.save()
        persist.furnish(body, switch.home.data)
        fault = live.run(body, body.migrate, body.codex.phylactery.timeout)
        persist.gather(body, body.codex)
        if fault:
            summary, _, trace = fault.partition("\n")
            raise Unfit(f"The migration failed: {summary}.", trace=trace)
        migrated = survey(switch.stores)
        cycle.after_migration = migrated.fingerprint
        cycle.rewrote_data = bool(rewritten(saved, migrated))


def unmigrate(switch: Switch) -> None:
    cycle, before = switch.cycle, switch.home.displaced(switch.cycle.id)
    if cycle.kind == "rollback":
        if before.exists():
            if cycle.launched:
                _keep(switch, switch.home.displaced(cycle.id, "-again"), report=True)
            switch.restore(before)
        cycle.way_back = None
    elif cycle.launched:
        _go_back(switch, [cycle], may_displace=True)
    elif cycle.after_migration:  # the body never ran, so nothing was acknowledged
        switch.tell("swapping the Save Point in")
        _keep(switch, before, report=False)
        switch.restore(switch.save_point)
        cycle.way_back = "save-point"


def _keep(switch: Switch, snapshot: Snapshot, *, report: bool) -> None:
    if not snapshot.exists():
        snapshot.take(switch.stores, salvage=True)
    if report:
        switch.note_displaced(snapshot)


def _go_back(switch: Switch, promotions: Sequence[Cycle], *, may_displace: bool) -> None:
    home, before = switch.home, switch.home.displaced(switch.cycle.id)
    if before.exists():  # a crash cut it short: begin again
        switch.restore(before)
    ways = way_back.plan(home, promotions)
    switch.cycle.way_back = "code"
    for promotion, way in zip(promotions, ways, strict=True):
        if way == "code":
            continue
        if way == "displace" and not may_displace:
            raise way_back.would_displace(home, promotion)
        home.save_point(promotion.id).verify()
        _keep(switch, before, report=way != "save-point")
        if way == "downgrade":
            switch.tell("downgrading the database, after copying it")
            if fault := way_back.downgrade(home, promotion):
                if not may_displace:
                    switch.restore(before)
                    raise way_back.would_displace(home, promotion, fault)
                switch.cycle.notes.append(f"The downgrade failed: {fault}")
                way = "displace"
        if way != "downgrade":
            switch.tell("swapping the Save Point in")
            switch.restore(home.save_point(promotion.id))
        switch.cycle.way_back = max(way, switch.cycle.way_back, key=list(WAYS_BACK).index)


def flip(switch: Switch) -> None:
    switch.home.activate(switch.new.generation.number)


def flip_back(switch: Switch) -> None:
    switch.home.activate(switch.old.generation.number)


def start_new(switch: Switch) -> None:
    switch.tell(f"starting generation {switch.cycle.generation}")
    switch.cycle.launched = True
    switch.save()
    switch.supervisor.start(switch.new)
    switch.supervisor.await_health()
    if switch.stopped_at and switch.cycle.previous:
        switch.cycle.downtime = round(time.monotonic() - switch.stopped_at, 2)


def stop_new(switch: Switch) -> None:
    switch.supervisor.stop()
    persist.gather(switch.new, switch.new.codex)


def probation(switch: Switch) -> None:
    if not switch.supervisor.body:  # this Reactor has taken over from one that died
        start_new(switch)
    if switch.cycle.kind != "start":
        switch.tell(f"healthy; on probation for {switch.new.codex.body.probation:g} s")
        switch.supervisor.probation()


STEPS = [
    Step("check", check),
    Step("stop", stop_old, undo=start_old),
    Step("handover", copy_in, undo=take_out),
    Step("save", save),
    Step("migrate", migrate, undo=unmigrate),
    Step("flip", flip, undo=flip_back),
    Step("start", start_new, undo=stop_new),
    Step("probation", probation),
]


def carry_out(switch: Switch) -> None:
    cycle = switch.cycle
    if cycle.state in (*SUCCESS.values(), "rolled-back"):
        return None  # done by a Reactor that died before it could answer
    if cycle.state not in ("switching", "stuck") or not cycle.consent:
        raise LychdError(f"The Reactor refused to switch: cycle {cycle.id} has no consent.")
    if not cycle.undoing:
        try:
            forward(STEPS, switch)
        except Exception as error:
            _record(cycle, error)
            switch.tell(cycle.reason)
        else:
            return _finish(switch, SUCCESS[cycle.kind])
    try:
        cycle.state = "switching"
        backward(STEPS, switch)
    except Exception as error:
        cycle.state = "stuck"
        switch.save()
        raise LychdError(
            f"Cycle {cycle.id} failed, and so did undoing its `{cycle.step}` step: {error}",
            f"The body is stopped, and every copy is kept in {switch.home.snapshots}. "
            "Remove the cause, then run `lychd up`, which goes on from that step.",
        ) from None
    return _finish(switch, "rolled-back")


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
    if state != "started" and not switch.journal.fact("up"):
        switch.supervisor.stop()  # it was down, and ran only to show its health
    switch.cycle.state = state
    with switch.journal.together():
        switch.save()
        if state == "started":
            switch.journal.set_fact("up", True)
        if state != "rolled-back":
            switch.journal.set_fact("started", True)
