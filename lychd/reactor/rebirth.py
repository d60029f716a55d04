"""The steps of a switch that concern the Vessel's extensions and their state."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lychd import codex
from lychd.body import Body
from lychd.entity import live, promoted
from lychd.entity.orders import Found, losses
from lychd.entity.state import State, branches_in
from lychd.reactor.work import Switch
from lychd.records import SURVIVAL
from lychd_base.errors import LychdError, Unfit
from lychd_snapshots.copying import copy
from lychd_snapshots.snapshot import Snapshot


def save(switch: Switch) -> None:
    """For a rollback, this also takes the state back as far as the earlier code needs it."""
    home, cycle = switch.home, switch.cycle
    if cycle.kind == "start" or not home.state_file.exists():
        return
    if not (saved := home.state_save_point(cycle.id)).exists():
        saved.take({"state": home.state_file}, salvage=cycle.kind == "rollback")
    if cycle.kind == "rollback" and cycle.data != "keep":
        earliest = home.state_save_point(cycle.undoes[-1])
        _go_back(switch, switch.old, switch.new, earliest, may_displace=cycle.data == "displace")


def put_back(switch: Switch) -> None:
    """The body comes back whatever becomes of this: nothing is replaced before it is copied."""
    home, cycle = switch.home, switch.cycle
    if cycle.data == "keep":
        return
    try:
        if cycle.kind == "rollback" and _displaced(switch).exists():  # or it was never touched
            _restore(switch, _displaced(switch), keeping=home.displaced(cycle.id, "-state-2"))
        elif cycle.kind == "update" and cycle.launched and home.state_file.exists():
            saved = home.state_save_point(cycle.id)
            _go_back(switch, switch.new, switch.old, saved, may_displace=True)
    except (LychdError, OSError, sqlite3.Error) as error:
        cycle.notes.append(f"The extensions' state could not be taken back. {error}")


def check(switch: Switch) -> None:
    """On the live state, as on the candidate's copy; then the ceremonies of rebirth."""
    cycle = switch.cycle
    if cycle.kind != "update" or not switch.new.codex.enabled:
        return
    switch.tell("checking that the extensions have survived")
    saved, names = switch.home.state_save_point(cycle.id), switch.new.codex.enabled
    file = _file(saved) if saved.exists() else None
    for _ in range(2):  # the Magus may have been editing, between the two inventories
        expected = _as_saved(switch.old, file, names)
        found = live.examine(switch.new, inventory=names).found
        if not (faults := _faults(expected, found, switch.new.codex.known_failures)):
            break
    else:
        raise Unfit(f"The entity did not survive the restart. {' '.join(faults[:3])}")
    report = live.examine(switch.new, events=[live.event("after-rebirth", cycle)])
    cycle.notes += report.faults
    if report.refusal:
        raise Unfit(f"An extension refused the new generation. {report.refusal}")


def _as_saved(body: Body, saved: Path | None, names: list[str]) -> dict[str, Found]:
    """What a generation finds in a Save Point, with all that was kept and forgotten since."""
    if not live.has_host(body):
        return {}
    with tempfile.TemporaryDirectory(dir=body.home.snapshots, prefix=".") as scratch:
        state = Path(scratch, "state.db")
        if saved:
            copy(saved, state, quiet=True)
        return live.examine(body, state=state, inventory=names).found


def _faults(
    expected: dict[str, Found], found: dict[str, Found], known: dict[str, list[str]]
) -> list[str]:
    faults = [f"{name}: {now.fault}" for name, now in found.items() if now.fault]
    return faults or [
        f"{name}: {item} {fate}."
        for name, now in found.items()
        for item, fate in losses(expected.get(name, Found()), now).items()
        if item not in known.get(name + SURVIVAL, [])
    ]


def _go_back(
    switch: Switch, newer: Body, older: Body, saved: Snapshot, *, may_displace: bool
) -> None:
    """Leave the state as it is if that will do, else downgrade it, else swap the Save Point in."""
    if not (promoted.differ(newer, older) and live.has_host(older) and _is_sound(switch)):
        return
    file, notes = None, switch.cycle.notes
    found: dict[str, Found] = {}
    with _noting(switch):
        file = _file(saved) if saved.exists() else None
    scripts = branches_in(file, is_copy=True) if file else {}
    with _noting(switch):  # then the Save Point still tells how far to downgrade
        found = _as_saved(older, file, [*scripts | branches_in(switch.home.state_file)])
    scripts |= {name: one.scripts for name, one in found.items() if one.scripts is not None}
    if ahead := _ahead(switch, scripts):
        _keep(switch, _displaced(switch))
        switch.tell(f"downgrading the state of {', '.join(ahead)}, after copying it")
        with _noting(switch):
            notes += live.examine(newer, downgrade=ahead).faults
    faults = [f"{name} could not be downgraded." for name in _ahead(switch, scripts)]
    faults = faults or _missed_by(older, found)
    if faults and not file:
        notes.append(f"The extensions' state has no Save Point. {faults[0]}")
    elif faults and not may_displace:
        raise LychdError(
            f"Generation {older.generation.number} cannot use the extensions' state. {faults[0]}",
            "`lychd rollback --displace` swaps its Save Point in, and keeps a copy of today's.",
        )
    elif faults:
        switch.tell("swapping in the Save Point of the extensions' state")
        _restore(switch, saved, keeping=_displaced(switch))
        notes.append(f"The extensions' state is that of the Save Point. {faults[0]}")


@contextmanager
def _noting(switch: Switch) -> Iterator[None]:
    try:
        yield
    except LychdError as error:
        switch.cycle.notes.append(error.message)


def _missed_by(older: Body, as_saved: dict[str, Found]) -> list[str]:
    """What it finds in the Save Point, and not in the live state."""
    expected = {name: one for name, one in as_saved.items() if not one.fault}
    try:
        found = live.examine(older, inventory=[*expected]).found if expected else {}
    except LychdError as error:
        return [error.message]
    return _faults(expected, found, {})


def _is_sound(switch: Switch) -> bool:
    """Going back does not depend on the Codex, though no extension can run without it."""
    try:
        codex.resident(switch.home.codex_file)
    except LychdError as error:
        switch.cycle.notes.append(f"The extensions' state was left as it is. {error.message}")
        return False
    return True


def _ahead(switch: Switch, older: dict[str, list[str]]) -> dict[str, list[str]]:
    """Of each extension whose state is newer than the older code, the scripts which that has."""
    return {
        name: older[name]
        for name, scripts in branches_in(switch.home.state_file).items()
        if name in older and {*scripts} - {*older[name]}
    }


def _displaced(switch: Switch) -> Snapshot:
    return switch.home.displaced(switch.cycle.id, "-state")


def _file(saved: Snapshot) -> Path:
    saved.verify({})
    path = saved.stores["state"]
    assert isinstance(path, Path)
    return path


def _keep(switch: Switch, snapshot: Snapshot) -> None:
    if not snapshot.exists():
        snapshot.take({"state": switch.home.state_file}, salvage=True)
    switch.note_displaced(snapshot)


def _restore(switch: Switch, saved: Snapshot, *, keeping: Snapshot) -> None:
    source = _file(saved)
    _keep(switch, keeping)
    with closing(State(switch.home.state_file, lambda: switch.journal)) as state:
        state.restore(source)
