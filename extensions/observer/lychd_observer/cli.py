"""`lychd observe`."""

import json
from pathlib import Path

import typer

from lychd.api import Json, open_context, report
from lychd_observer import store

app = typer.Typer()
observe = typer.Typer(help="Record what an entity says and does.", no_args_is_help=True)
app.add_typer(observe, name="observe")


@observe.command("import")
def import_(file: Path, entity: str | None = None, as_json: Json = False) -> None:
    """Add the events of a chat log."""
    from datetime import datetime

    context = open_context(store.NAME)
    rows = [json.loads(line) for line in file.read_text().splitlines() if line.strip()]
    for row in rows:
        row["entity"] = context.entity(row.get("entity", entity))
        if isinstance(row.get("time"), str):
            row["time"] = datetime.fromisoformat(row["time"]).timestamp()
    added = store.record(context, (store.Observed(**row) for row in rows))
    report({"added": added}, [f"Added {added} events."])
