"""The tracker: finds an entity's recurring modes. docs/tracker.md is its manual."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from types import ModuleType
from typing import TYPE_CHECKING, Any

import lychd_observer as observer
from lychd.api import Context, Entry, Panel, Request, hook
from lychd_tracker import baseline, extra, labels, state, store
from lychd_tracker.windows import cluster_id

if TYPE_CHECKING:
    from typer import Typer

__all__ = ["assign", "run"]
SHOWN = 20_000  # events that the Altar's pages cover
_resting: dict[Path, float] = {}


def run(context: Context, entity: str) -> dict[str, Any]:
    """Track what is new, and give what `lychd tracker run --json` prints."""
    from lychd_tracker.survey import Survey

    _naming().keep_up(context := context.of(store.NAME), entity)
    return Survey(context, entity).document()


def assign(
    context: Context, entity: str, exchanges: Sequence[tuple[str, str]], model: str = ""
) -> list[dict[str, Any]]:
    """The known cluster of each (prompt, reply) of one conversation. Nothing is recorded.

    Each is {"cluster": "A" or None, "fit": from -1 to 1, "default_manner": bool}.
    """
    extra.require()
    from lychd_tracker import tracking

    return tracking.assign(context.of(store.NAME), entity, exchanges, model)


def _naming() -> ModuleType:
    extra.require()
    from lychd_tracker import naming

    return naming


@hook
def commands() -> "Typer":
    from lychd_tracker.cli import app

    return app


@hook
def actions(context: Context) -> Mapping[str, Callable[..., Any]]:
    def name(entity: str, cluster: str, words: str = "") -> Any:
        return _naming().propose(context, entity, cluster, words)

    return {
        "state": partial(state.state, context),
        "update": lambda entity: _naming().keep_up(context, entity),
        "labels": lambda entity: [*_naming().standing(context, entity).values()],
        "name": name,
        "baseline": partial(baseline.measure, context),
    }


@hook
def panels(context: Context, entity: str) -> list[Panel]:
    after = observer.before_latest(context, entity, SHOWN)

    def document() -> str:
        from lychd_tracker import page

        return page.render(context, entity, after)

    rows, among = state.largest(context, entity, after), f" in the latest {SHOWN:,} events"
    text = "The largest clusters{}, as last tracked." if rows else "There are no clusters{} yet."
    text = text.format(among if after else "")
    return [Panel("Recurring modes", text, rows, None if extra.missing() else document)]


@hook
def tick(context: Context) -> None:
    if time.monotonic() < _resting.get(context.home, 0):
        return
    # If this fails it rests: a hub that cannot be reached would hold up every extension's tick.
    _resting[context.home] = time.monotonic() + 60
    for entity in observer.entities(context):
        _naming().keep_up(context, entity, seconds=2)
    _resting.pop(context.home, None)


@hook
def answered(context: Context, request: Request) -> None:
    _naming().answered(context, request)


@hook
def apply(db: Connection, entry: Entry) -> None:
    if entry.kind == "label":
        labels.apply(db, entry)


@hook
def forget(db: Connection, entity: str, thread: str | None) -> None:
    store.forget(db, entity, thread)


@hook
def inventory(context: Context) -> Mapping[str, str]:
    """Clusters by name alone, since they grow; and each label that was ever given."""
    db = context.reading()
    clusters = db.execute("SELECT entity, cluster FROM tracker_clusters")
    found = {f"cluster {cluster_id(cluster)} of {entity}": "" for entity, cluster in clusters}
    given = db.execute("SELECT entry, entity, level, words FROM tracker_labels")
    return found | {
        f"label {n} of {entity}": f"{level} {words}" for n, entity, level, words in given
    }
