"""The `anchor` step: what the code and the data were before a cycle."""

from lychd import persist, stores
from lychd.body import Body
from lychd.candidate import Update
from lychd.reactor import handover
from lychd_base import files
from lychd_snapshots.snapshot import require_space
from lychd_snapshots.stores import Store


def take(update: Update) -> None:
    vessel, home, cycle = update.vessel, update.vessel.home, update.cycle
    update.tell(f"cycle {cycle.id}: anchoring generation {cycle.previous} and a copy of its data")
    for name, repo in cycle.repositories.items():
        home.dream(name).keep("anchors", repo.base, repo.frozen, repo.target)
    cycle.previous_lock = files.file_digest(home.active().lockfile)
    cycle.strays = persist.keep_strays(home, home.active())
    paths = persist.ungathered(Body.of(home), handover.stores(home, vessel.journal, update.codex))
    data: dict[str, Store] = {**paths, **stores.servers(update.body)}
    require_space(home.root, data, copies=3)
    home.anchor(cycle.id).take(data, durable=False)


def drop(update: Update) -> None:
    folder = update.vessel.home.anchor(update.cycle.id).folder
    files.remove(folder)
    files.staging(folder)
