"""The steps of a switch that touch the data, each with its undo."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lychd import persist, reserve
from lychd.host import account
from lychd.reactor import handover, processes, ready_copies, sessions, way_back
from lychd.reactor.replacing import keep, may_clone, restore, swap
from lychd.reactor.warm import Waiting
from lychd.reactor.work import Switch
from lychd.records import WAYS_BACK, Cycle
from lychd_base.errors import LychdError, Unfit
from lychd_snapshots.postgres import dumps
from lychd_snapshots.snapshot import size_of
from lychd_snapshots.survey import rewritten, survey


def prepare(switch: Switch) -> None:
    """All that can fail, or be done, while the old generation still serves."""
    cycle = switch.cycle
    reserve.hold(switch.home, switch.stores if way_back.needs_copies(switch.journal, cycle) else {})
    if cycle.migrate:
        _prepare_servers(switch)
    if switch.paths and account.of(switch.home):
        return  # a running body could aim a link elsewhere while root copies, so `save` does it
    if cycle.kind == "update" and not cycle.migrate and not switch.save_point.exists():
        switch.save_point.take({**persist.ungathered(switch.old, switch.paths), **switch.servers})
    if way_back.expected(switch.journal, cycle) == ["save-point"] and not switch.servers:
        switch.copies = ready_copies.make(switch.home, switch.journal.cycle(cycle.undoes[0]))


def start_ahead(switch: Switch) -> None:
    """The command that is likely to change the data. If it is not needed, it never runs."""
    cycle, body, command = switch.cycle, switch.new, switch.new.migrate
    if not cycle.migrate:
        return
    if cycle.kind == "rollback":
        promotion, body, command = switch.journal.cycle(cycle.undoes[0]), switch.old, ""
        if (way_back.expected(switch.journal, cycle) or [])[:1] == ["downgrade"]:
            with suppress(LychdError):  # the step that needs it says so
                command = way_back.downgrade_command(switch.home, promotion)
    switch.migration = Waiting.start(body, processes.TASK, command)


def _prepare_servers(switch: Switch) -> None:
    for name, server in switch.servers.items():
        if not server.exists():
            switch.tell(f"creating the database {name}")
            server.create()
        dumps.require_readable(server)
        if not may_clone(switch):
            dumps.require_restorable(server)
    sessions.require_none_foreign(switch.old, switch.new, first=not switch.journal.fact("started"))


def copy_in(switch: Switch) -> None:
    if switch.cycle.handover:
        switch.tell(f"copying {', '.join(switch.cycle.handover)} from the checkout")
        handover.copy_in(switch.home, switch.cycle.handover)


def take_out(switch: Switch) -> None:
    if aside := handover.take_out(switch.home, switch.cycle):
        switch.note_displaced(aside)


def save(switch: Switch) -> None:
    if switch.cycle.migrate and (users := processes.others_using(switch.paths.values())):
        raise LychdError(
            f"Another process has the data open, so it cannot be migrated: {', '.join(users)}.",
            "Stop that process first.",
        )
    if not switch.journal.fact("started"):
        sessions.require_old_service_gone(switch.new)
    if switch.cycle.migrate:
        sessions.require_none(switch.old, switch.new, patience=5)  # giving up is safe here
        for server in () if may_clone(switch) else switch.servers.values():
            dumps.try_restoring(server)
    if switch.cycle.kind != "rollback" and not switch.save_point.exists():
        if switch.stores:
            switch.tell("taking the Save Point")
        switch.save_point.take(switch.stores, clone=switch.cycle.migrate and may_clone(switch))


def migrate(switch: Switch) -> None:
    cycle, body = switch.cycle, switch.new
    if cycle.kind == "rollback" and cycle.data != "keep":
        promotions = [switch.journal.cycle(number) for number in cycle.undoes]
        _go_back(switch, promotions, may_displace=cycle.data == "displace")
    elif cycle.migrate and body.migrate:
        with ThreadPoolExecutor(1) as meanwhile:
            saved = meanwhile.submit(survey, switch.save_point.stores)
            if not switch.stopped_at:  # it is from before a crash, and may have come to harm
                saved.result()
            _upgrade(switch)
            migrated = survey(switch.stores)
        cycle.after_migration = migrated.fingerprint
        cycle.rewrote_data = bool(rewritten(saved.result(), migrated))


def _upgrade(switch: Switch) -> None:
    cycle, body = switch.cycle, switch.new
    if cycle.after_migration:  # a crash cut it short: begin again, from the Save Point
        persist.gather(body, body.codex)
        restore(switch, switch.save_point)
    cycle.after_migration = "unknown"
    switch.tell(f"migrating: {body.migrate}")
    switch.save()
    persist.furnish(body, switch.home.data)
    if fault := way_back.change_data(body, body.migrate, switch.migration):
        summary, _, trace = fault.partition("\n")
        raise Unfit(f"The migration failed: {summary}.", trace=trace)


def unmigrate(switch: Switch) -> None:
    cycle, before = switch.cycle, switch.home.displaced(switch.cycle.id)
    if cycle.data == "keep":
        return
    sessions.await_servers(switch.old, switch.new)
    if cycle.kind == "rollback":
        if before.exists():
            if cycle.launched:
                keep(switch, switch.home.displaced(cycle.id, "-again"))
            restore(switch, before)
        cycle.way_back = None
    elif cycle.launched:
        _go_back(switch, [cycle], may_displace=True)
    elif cycle.after_migration:  # the body never ran, so nothing was acknowledged
        switch.tell("swapping the Save Point in")
        room = shutil.disk_usage(switch.home.root).free - reserve.FOR_THE_JOURNAL
        if switch.servers or room > size_of(switch.paths):  # the migration may have filled the disk
            keep(switch, before, unless_as_in=switch.save_point)
        restore(switch, switch.save_point)
        cycle.way_back = "save-point"


def _go_back(switch: Switch, promotions: Sequence[Cycle], *, may_displace: bool) -> None:
    home, before = switch.home, switch.home.displaced(switch.cycle.id)
    if before.exists():  # a crash cut it short: begin again
        restore(switch, before)
    ways = way_back.plan(home, promotions)
    switch.cycle.way_back = "code"
    if ways == ["save-point"] and swap(switch, home.save_point(promotions[0].id), before):
        switch.cycle.way_back = "save-point"
        return
    ready_copies.drop(home)  # their room is needed
    for promotion, way in zip(promotions, ways, strict=True):
        if way == "code":
            continue
        if way == "displace" and not may_displace:
            raise way_back.would_displace(home, promotion)
        saved = home.save_point(promotion.id)
        keep(switch, before, unless_as_in=saved if way == "save-point" else None)
        if way == "downgrade":
            switch.tell("downgrading the database, after copying it")
            if fault := way_back.downgrade(home, promotion, switch.migration):
                if not may_displace:
                    restore(switch, before)
                    raise way_back.would_displace(home, promotion, fault)
                switch.cycle.notes.append(f"The downgrade failed: {fault}")
                way = "displace"
        if way != "downgrade":
            switch.tell("swapping the Save Point in")
            restore(switch, saved)
        switch.cycle.way_back = max(way, switch.cycle.way_back, key=list(WAYS_BACK).index)
