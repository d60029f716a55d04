"""The first start of an adopted daemon: its data moves in only once the old service has stopped."""

import os
from collections.abc import Mapping
from pathlib import Path

from lychd.body import Body
from lychd.codex import Codex
from lychd.home import Home
from lychd.journal import Journal
from lychd.records import Cycle
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_snapshots.copying import copy, discard
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.survey import survey


def _origins(home: Home, journal: Journal, codex: Codex) -> dict[str, Path]:
    """Where the adopted checkout has each path of `data/`, as long as they have not moved in."""
    found = {}
    for checkout in home.adopted() if not journal.fact("started") else ():
        found = {name: checkout / name for name in codex.linked if (checkout / name).exists()}
        database, there = codex.phylactery.database, journal.fact("adopted databases")
        if database and database in codex.linked and database not in found:  # under another name?
            alike = [name for name in there if Path(name).name == Path(database).name]
            if len(candidates := alike or there) == 1:
                found[database] = checkout / candidates[0]
    return found


def stores(home: Home, journal: Journal, codex: Codex) -> dict[str, Path]:
    """Where each store is now."""
    found = home.stores(codex.phylactery.stores)
    for outer, origin in _origins(home, journal, codex).items():
        inside = [name for name in found if Path(name).is_relative_to(outer)]
        found |= {name: origin / Path(name).relative_to(outer) for name in inside}
    return found


def plan(body: Body, journal: Journal) -> dict[str, str]:
    origins = _origins(body.home, journal, body.codex)
    for name, origin in origins.items():
        if os.path.lexists(body.home.data / name):
            raise LychdError(
                f"Both {body.home.data / name} and {origin} exist; neither was touched.",
                "Move away the one that you do not want, and retry.",
            )
    return {name: str(origin) for name, origin in origins.items()}


def copy_in(home: Home, moves: Mapping[str, str]) -> None:
    for name, origin in moves.items():
        staged = files.staging(home.data / name)
        if Path(origin).is_symlink() and os.path.isabs(os.readlink(origin)):
            staged.symlink_to(os.readlink(origin))  # it lives elsewhere, and stays there
        else:
            copy(Path(origin), staged, durable=True)
        files.remove(home.data / name)  # a copy from before a crash: the Vessel saw nothing here
        files.publish(staged, home.data / name)


def take_out(home: Home, cycle: Cycle) -> Snapshot | None:
    """Remove the copies. If the body wrote to them they are kept aside, which is returned."""
    copies, aside = home.stores(cycle.handover), home.displaced(cycle.id, "-copies")
    originals = {name: Path(origin) for name, origin in cycle.handover.items()}
    written = cycle.launched and survey(copies).fingerprint != survey(originals).fingerprint
    if written and not aside.exists():
        aside.take(copies)
    for path in copies.values():
        discard(path)
    return aside if aside.exists() else None
