"""The labels that clusters have been given. Each change is kept in the journal."""

from sqlite3 import Connection
from typing import Any

from lychd.api import Entry
from lychd_tracker.windows import cluster_id

LEVELS = [
    "neutral id",
    "observable description",
    "functional label",
    "configuration hypothesis",
    "operational label",
]


def apply(db: Connection, entry: Entry) -> None:
    values = [entry.data[name] for name in ("entity", "token", "level", "words", "by", "why")]
    db.execute(
        "INSERT INTO tracker_labels (entry, time, entity, token, level, words, worded_by, why) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [entry.id, entry.time, *values],
    )


def history(db: Connection, entity: str, cluster: int) -> list[dict[str, Any]]:
    """Oldest first, from the neutral id that each begins with."""
    rows = db.execute(
        "SELECT level, words, worded_by AS by, why, time FROM tracker_labels "
        "JOIN tracker_clusters USING (entity, token) WHERE entity = ? AND cluster = ? "
        "ORDER BY entry",
        (entity, cluster),
    )
    words = f"Cluster {cluster_id(cluster)}"
    return [{"level": 0, "words": words, "by": "tracker", "why": "", "time": ""}, *map(dict, rows)]


def current(db: Connection, entity: str, cluster: int) -> dict[str, Any]:
    label = history(db, entity, cluster)[-1]
    return label | {"text": shown(label)}


def shown(label: dict[str, Any]) -> str:
    """A hypothesis reads as one, and a model's wording is marked."""
    words = f"Possibly: {label['words']}" if label["level"] == 3 else str(label["words"])
    return f"{words} (model-labelled)" if label["by"] == "model" else words


def raised(db: Connection, entity: str) -> list[int]:
    """The clusters that are above level 0."""
    query = (
        "SELECT DISTINCT cluster FROM tracker_labels JOIN tracker_clusters USING (entity, token) "
        "WHERE entity = ?"
    )
    found = [cluster for (cluster,) in db.execute(query, [entity])]
    return [cluster for cluster in found if current(db, entity, cluster)["level"]]
