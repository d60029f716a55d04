"""Free the disk of what neither a rollback nor the waiting candidate needs."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from lychd import images, persist, retention, stores
from lychd.cycle import recover
from lychd.home import Home
from lychd.rollback import lineage
from lychd.vessel import Busy, Vessel
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_snapshots.postgres.server import Unreachable
from lychd_snapshots.snapshot import Snapshot


@dataclass
class Collected:
    removed: list[Path] = field(default_factory=list)
    yours: list[Path] = field(default_factory=list)  # may be the only copy of something
    images: list[str] = field(default_factory=list)  # that were removed
    notes: list[str] = field(default_factory=list)


def collect(vessel: Vessel, keep: int) -> Collected:
    """`keep` is how many generations back a rollback can still go."""
    home, journal, result = vessel.home, vessel.journal, Collected()
    with vessel.locked():
        recover(vessel)
        promotions, waiting = lineage(vessel)[:keep], journal.unsettled()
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
        displaced = {Path(path).name for cycle in journal.cycles() for path in cycle.displaced}
        for path in sorted(home.snapshots.iterdir()):
            if path.name in displaced or not path.name.startswith(
                ("save-point-", "displaced-", "anchor-", ".")
            ):
                result.yours.append(path)
            elif path not in save_points:
                (result.removed if _drop_clones(home, Snapshot(path)) else result.yours).append(
                    path
                )
        for path in result.removed:
            files.remove(path)
        retention.trim_journal(journal)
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
            for path in collect(vessel, keep).removed:
                vessel.progress(f"removed {path}")
        except Busy:
            raise
        except (LychdError, OSError) as error:  # no reason to go without updates
            vessel.progress(f"`lychd gc` failed, and is tried again tomorrow: {error}")
        vessel.journal.set_fact("collected", occasion)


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
