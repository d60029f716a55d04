"""What `status` tells of the Vessel's extensions."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from lychd.cli import requests as views

if TYPE_CHECKING:
    from lychd.journal import Journal


def status(journal: "Journal", enabled: list[str]) -> tuple[dict[str, object], list[str]]:
    """From the journal alone: no extension is loaded."""
    from lychd.entity import requests

    waiting = requests.waiting(journal)
    faults = {name: fault for name in enabled if (fault := journal.fact(f"fault of {name}"))}
    lines = [f"Enabled in the Vessel: {', '.join(enabled)}."] if enabled else []
    lines += [f"Last failed at {one['time']}: {one['text']}" for one in faults.values()]
    lines += map(views.summary, waiting)
    if waiting:
        name = waiting[0].id
        lines.append(f"Read one with `lychd show {name}`; then `lychd approve {name}`, or `deny`.")
    return {"enabled": enabled, "faults": faults, "requests": [*map(asdict, waiting)]}, lines
