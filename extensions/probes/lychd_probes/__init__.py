"""Probes: are the tracker's clusters directions in a model? docs/probes.md is their manual."""

from collections.abc import Callable, Mapping
from functools import partial
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from lychd.api import Context, Panel, hook
from lychd_probes import evidence, store

if TYPE_CHECKING:
    from typer import Typer


@hook
def commands() -> "Typer":
    from lychd_probes.cli import app

    return app


@hook
def actions(context: Context) -> Mapping[str, Callable[..., Any]]:
    return {"evidence": partial(evidence.evidence, context)}


@hook
def panels(context: Context, entity: str) -> list[Panel]:
    from lychd_probes import page

    return [
        Panel(one["model"], page.summary(one), page.rows(one), partial(page.render, one))
        for one in store.results(context, entity)
    ] or [Panel("Probes", "Nothing has been probed. `lychd probes run MODEL` does it.")]


@hook
def forget(db: Connection, entity: str, thread: str | None) -> None:
    store.forget(db, entity, thread)


@hook
def inventory(context: Context) -> Mapping[str, str]:
    """By name alone, since a new run replaces a result."""
    rows = context.reading().execute("SELECT entity, model FROM probes_results")
    return {f"probes of {entity} in {model}": "" for entity, model in rows}
