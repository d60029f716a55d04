"""Replace the live data, and see that whatever it displaces is kept."""

from contextlib import suppress
from itertools import count

from lychd import stores
from lychd.host import account
from lychd.reactor import ready_copies, sessions
from lychd.reactor.work import Switch
from lychd_base import files
from lychd_snapshots.description import Unreadable
from lychd_snapshots.postgres import clones, writes
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.survey import Survey, rewritten, survey

ATTEMPTS = 3


def may_clone(switch: Switch) -> bool:
    if switch.may_clone is None:
        obstacles = [why for server in switch.servers.values() if (why := clones.obstacle(server))]
        if obstacles:
            switch.tell(f"the database is copied by dump, since {obstacles[0]}")
        switch.may_clone = not obstacles
    return switch.may_clone


def keep(switch: Switch, snapshot: Snapshot, *, unless_as_in: Snapshot | None = None) -> None:
    """Copy the data, and report the copy, unless it can hold no write that this other one lacks."""
    report = not unless_as_in
    if not snapshot.exists():
        account.refuse_links_out(switch.old, switch.new)
        report |= sessions.require_none(switch.old, switch.new)
        snapshot.take(switch.stores, salvage=True, clone=may_clone(switch))
        switch.latest = snapshot
    if unless_as_in and switch.servers:
        try:  # on a server, what the migration wrote cannot be told from what others did
            report |= bool(rewritten(_saved(switch, unless_as_in), _saved(switch, snapshot)))
        except Unreadable:
            report = True
    if report:
        switch.note_displaced(snapshot)


def swap(switch: Switch, saved: Snapshot, before: Snapshot) -> bool:
    """`keep` and `restore` with the copies made before the stop, for data unchanged since."""
    copies, switch.copies = switch.copies, None
    if not copies or copies.of_the_data.stores.keys() != switch.stores.keys():
        return False
    switch.tell("swapping the Save Point in")
    files.publish(copies.of_the_data.folder, before.folder)
    files.sync(copies.of_the_data.folder.parent)
    try:
        copies.of_the_save_point.swap_in(switch.stores)
    except OSError:  # the data is on another file system, say
        ready_copies.drop(switch.home)
        restore(switch, saved)
    return True


def restore(switch: Switch, snapshot: Snapshot) -> None:
    for _ in range(ATTEMPTS - 1):
        with suppress(writes.Overtaken):
            return _restore(switch, snapshot)
    return _restore(switch, snapshot)


def _restore(switch: Switch, snapshot: Snapshot) -> None:
    """A server stays open to others while the body is down, which after a crash can be for long."""
    account.refuse_links_out(switch.old, switch.new)
    live = stores.behind(switch.home, snapshot) | switch.servers
    sessions.require_none(switch.old, switch.new)
    marks = {name: writes.mark(server) for name, server in switch.servers.items()}
    if _has_unsaved_writes(switch, snapshot):
        spares = (switch.home.displaced(switch.cycle.id, f"-resumed-{n}") for n in count(1))
        keep(switch, next(spare for spare in spares if not spare.exists()))
    snapshot.restore(live, marks)
    switch.latest = snapshot
    for name in snapshot.clones.keys() & switch.servers.keys():
        for kept in clones.overtaken(switch.servers[name]):
            note = f"Another client wrote to {name} as it was replaced; that is kept as {kept}."
            if note not in switch.cycle.notes:
                switch.cycle.notes.append(note)


def _has_unsaved_writes(switch: Switch, wanted: Snapshot) -> bool:
    try:
        saved = _saved(switch, switch.latest or wanted)
        now = survey({name: switch.servers[name] for name in saved.databases})
    except Unreadable:
        return not switch.latest
    return bool(rewritten(saved, now)) if switch.latest else saved != now


def _saved(switch: Switch, snapshot: Snapshot) -> Survey:
    return survey({name: copy for name, copy in snapshot.stores.items() if name in switch.servers})
