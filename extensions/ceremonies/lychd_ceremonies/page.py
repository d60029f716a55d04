"""The ceremonies in the Altar."""

from collections.abc import Iterator

from lychd.api import Context, Panel
from lychd_ceremonies import catalog, runs


def panels(context: Context, entity: str) -> Iterator[Panel]:
    found = catalog.load(context)
    rows = [
        {"name": one.name, "when": ", ".join(one.triggers)}
        | {"failure": "blocks" if one.blocking else "warns", "from": one.source}
        for one in found.active
        if entity in one.entities(context)
    ]
    yield Panel("Ceremonies", " ".join(found.problems.values()), rows)
    shown = ("time", "ceremony", "event", "state", "request", "reason")
    recent = runs.select(context.reading(), "entity = ? ORDER BY number DESC LIMIT 20", entity)
    yield Panel("Recent runs", rows=[{key: getattr(run, key) for key in shown} for run in recent])
