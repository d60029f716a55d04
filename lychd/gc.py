"""Free the disk of what neither a rollback nor the waiting candidate needs."""

import re
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from lychd import images, persist, retention, stores
from lychd.cycle import recover
from lychd.home import Home
from lychd.journal import Journal
from lychd.rollback import lineage
from lychd.vessel import Busy, Vessel
from lychd_base import removing
from lychd_base.errors import LychdError
from lychd_snapshots.postgres.server import Unreachable
from lychd_snapshots.snapshot import Snapshot

_OF_A_CYCLE = re.compile(
    r"(?:save-point|displaced|anchor)-(\d+)(?:-again|-copies|-resumed-\d+|-state|-state-2)?"
)


@dataclass
class Collected:
    removed: list[Path] = field(default_factory=list)
    yours: list[Path] = field(default_factory=list)  # may be the only copy of something
    images: list[str] = field(default_factory=list)  # that were removed
    notes: list[str] = field(default_factory=list)


def collect(vessel: Vessel, keep: int, *, unasked: bool = False) -> Collected:
    """`keep` is how many generations back a rollback can still go."""
    home, journal, result = vessel.home, vessel.journal, Collected()
    with vessel.locked():
        recover(vessel)
        since = _first_unasked(journal) if unasked else 0
        promotions, waiting = lineage(vessel), journal.unsettled()
        if sum(promotion.id >= since for promotion in promotions) > keep:
            promotions = promotions[:keep]
        needed = {home.active().number, waiting and waiting.generation}
        needed |= {promotion.previous for promotion in promotions}
        for generation in home.generations():
            if generation.number not in needed:
                if generation.is_sealed():
                    persist.keep_strays(home, generation)
                generation.unseal()
                result.removed.append(generation.folder)
        save_points = {home.save_point(promotion.id).folder for promotion in promotions}
        save_points |= {home.state_save_point(promotion.id).folder for promotion in promotions}
        only_copies = _left_with_their_data(journal)
        if unasked:  # a first start may have migrated an adopted database in place
            only_copies |= {*_undone(journal)[:keep], *(c.id for c in journal.cycles("started"))}
        displaced = {
            Path(path).name for cycle in journal.having("displaced") for path in cycle.displaced
        }
        for path in sorted(home.snapshots.iterdir()):
            if found := _OF_A_CYCLE.fullmatch(path.name):
                is_spare = int(found[1]) >= since and int(found[1]) not in only_copies
            else:  # what a crash left of a copy
                is_spare = path.name.startswith(".") and (not unasked or ".lychd-" in path.name)
            if path in save_points:
                continue
            if is_spare and path.name not in displaced and _drop_clones(home, Snapshot(path)):
                result.removed.append(path)
            else:
                result.yours.append(path)
        for path in result.removed:
            removing.remove(path)
        retention.trim_journal(journal, since)
        for name in vessel.bases if not journal.fact("resolving") else ():
            retention.pack(home.dream(name))
        try:
            result.images = images.prune(home)
        except LychdError as error:
            result.notes.append(f"Images are left for the next `lychd gc`. {error.message}")
    if retention.trim_cache():
        result.notes.append(
            f"The cache was over {retention.CACHE_LIMIT >> 30} GiB, and is emptied."
        )
    return result


def unattended(vessel: Vessel, keep: int) -> None:
    """What `serve` does before a poll: collect once a day, and after each promotion."""
    occasion = [date.today().isoformat(), vessel.home.active().number]
    if vessel.journal.fact("collected") != occasion:
        try:
            for path in collect(vessel, keep, unasked=True).removed:
                vessel.progress(f"removed {path}")
        except Busy:
            raise
        except (LychdError, OSError) as error:  # no reason to go without updates
            vessel.progress(f"`lychd gc` failed, and is tried again tomorrow: {error}")
        vessel.journal.set_fact("collected", occasion)


def _first_unasked(journal: Journal) -> int:
    """What is older than this cycle was stored when only the Magus deleted anything."""
    if not journal.fact("collects from"):
        journal.set_fact("collects from", journal.next_id())
    return int(journal.fact("collects from"))


def _left_with_their_data(journal: Journal) -> set[int]:
    """Cycles undone by `--keep-data`: only their Save Points have the data as it was before."""
    cycles = (cycle for cycle in journal.cycles("restored", "rolled-back") if cycle.data == "keep")
    return {number for cycle in cycles for number in (cycle.id, *cycle.undoes)}


def _undone(journal: Journal) -> list[int]:
    """Updates that were taken back, newest first. They may have spoiled data that stayed live."""
    numbers = {cycle.id for cycle in journal.unwanted() if cycle.state != "denied"}
    return sorted(numbers, reverse=True)


def _drop_clones(home: Home, snapshot: Snapshot) -> bool:
    """False if it names a copy on a server that is out of reach."""
    servers = stores.servers_named(home, snapshot.clones)
    if snapshot.clones.keys() - servers.keys():
        return False
    try:
        snapshot.drop(servers)
    except Unreachable:
        return False
    return True
