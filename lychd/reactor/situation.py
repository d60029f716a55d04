"""Where things stand in a switch that could neither go on nor go back, as observed now."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lychd import stores
from lychd.body import Body
from lychd.home import Home
from lychd.reactor import processes
from lychd.records import Cycle
from lychd_base.errors import LychdError
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.stores import Store
from lychd_snapshots.survey import survey


def describe(home: Home, cycle: Cycle) -> Iterator[str]:
    yield f"Why it was going back: {cycle.reason}"
    running = sorted(set(processes.find(home).values()))
    yield f"The body still runs: {', '.join(running)}." if running else "The body is down."
    active = home.active().number
    side = "to" if active == cycle.generation else "from"
    yield f"The code is generation {active}, which the switch was going {side}."
    copies = [(home.save_point(n), f"The Save Point of cycle {n}") for n in cycle.undoes]
    if cycle.kind != "rollback":
        copies.append((home.save_point(cycle.id), "The Save Point"))
    displaced = home.displaced(cycle.id).folder
    taken = [displaced, *home.snapshots.glob(f"{displaced.name}-*")]
    taken = sorted(filter(Path.exists, [*taken, home.state_save_point(cycle.id).folder]))
    of_extensions = [folder for folder in taken if "-state" in folder.name]
    what = "The data from before going back"
    copies += [(Snapshot(folder), what) for folder in taken if folder not in of_extensions]
    try:
        body = Body.of(home)
        live: dict[str, Store] = {**body.stores, **stores.servers(body)}
        places = ", ".join(str(body.stores.get(name, name)) for name in live)
        if live:
            yield f"The live data is in {places}: {_schema(live)}."
    except (LychdError, OSError) as error:
        yield f"The live data cannot be read: {error}"
    for snapshot, what in copies:
        yield f"{what} {_copy(home, snapshot)}"
    yield from (f"A copy of the extensions' state is in {folder}." for folder in of_extensions)
    yield "Every copy is kept. Remove the cause, then run `lychd up`, which goes on from there."
    if cycle.step == "migrate" and cycle.previous:
        yield (
            "If that cannot be done, put the data right by hand. `lychd rollback --keep-data` "
            f"then starts generation {cycle.previous} on it as it is."
        )


def _copy(home: Home, snapshot: Snapshot) -> str:
    if not snapshot.exists():
        return f"is not at {snapshot.folder}."
    try:
        live = stores.behind(home, snapshot)
        snapshot.verify(live)
        where = " and on the server as ".join([str(snapshot.folder), *snapshot.clones.values()])
        found = survey(snapshot.stores, rows=False)
        is_same = found.schema == survey(live, rows=False).schema
    except (LychdError, OSError) as error:
        return f"is in {snapshot.folder}. {error}"
    return f"is whole, in {where}; its schema is {'' if is_same else 'not '}the live data's."


def _schema(live: Mapping[str, Store]) -> str:
    found = survey(live, rows=False).databases
    each = (
        f"{name} is at revision {', '.join(one.revisions) or 'none'}" for name, one in found.items()
    )
    return "; ".join(each) or "there is no database"
