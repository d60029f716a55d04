"""The two copies that a rollback needs, made while the body serves: the swap then only renames."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lychd import stores
from lychd.home import Home
from lychd.records import Cycle
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_snapshots.copying import copy
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.survey import survey


@dataclass(frozen=True)
class Copies:
    """Only the Reactor that made them uses them, so none from before a crash is ever trusted."""

    of_the_save_point: Snapshot
    of_the_data: Snapshot  # as the migration left it; of no use if it is written to by the stop


def _folder(home: Home) -> Path:
    return home.snapshots / ".lychd-ready"


def make(home: Home, promotion: Cycle) -> Copies | None:
    """None if they cannot be made, or the stores are more than plain files."""
    saved = home.save_point(promotion.id)
    made = Copies(Snapshot(_folder(home) / "saved"), Snapshot(_folder(home) / "live"))
    drop(home)
    with suppress(LychdError, OSError):
        live = stores.behind(home, saved)
        places = [*live.values(), *saved.stores.values()]
        if all(isinstance(place, Path) and place.is_file() for place in places):
            copy(saved.folder, made.of_the_save_point.folder, quiet=True, durable=True)
            files.sync(_folder(home))
            made.of_the_save_point.verify({})
            made.of_the_data.take(live)
            if survey(made.of_the_data.stores).fingerprint == promotion.after_migration:
                return made
    drop(home)
    return None


def drop(home: Home) -> None:
    if _folder(home).exists():
        files.remove(_folder(home))
        files.sync(home.snapshots)
