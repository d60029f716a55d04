"""Where a thread stands now. It reads what is stored, and so is cheap."""

from typing import Any

import lychd_observer as observer
from lychd.api import Context
from lychd_tracker import labels, marks, returns, store
from lychd_tracker.windows import cluster_id

_RECENT = 60  # windows
_EXAMPLES = 3


def state(context: Context, entity: str, thread: str = "main") -> dict[str, Any]:
    db = context.reading()
    placed = [one for one in store.last(db, entity, thread, _RECENT) if one.is_placed]
    recent = next(iter(marks.threads(placed)), [])
    clusters = marks.path(recent)
    stays, episodes = marks.stays(clusters), returns.episodes(recent)
    status = "unknown"
    if stays and (since := len(recent) - 1 - stays[-1].last) < 2:
        status = "transition" if since else "stable"
    if recent:
        status = next((k for k, holds in marks.conditions(recent).items() if holds[-1]), status)
    home = episodes[-1].home if episodes and episodes[-1].outcome == "open" else None
    cluster = recent[-1].cluster if recent else None
    known = cluster if home is None else home
    return {
        "cluster": cluster_id(cluster),
        "status": status,
        "perturbed": home is not None or any(one.family for one in placed[-1:]),
        "home": cluster_id(home),
        "examples": [] if known is None else _examples(context, entity, thread, known),
        "label": "" if known is None else _label(context, entity, known),
    }


def largest(context: Context, entity: str, after: int) -> list[dict[str, Any]]:
    db = context.reading()
    return [
        {
            "cluster": cluster_id(cluster),
            "windows": count,
            "level": labels.current(db, entity, cluster)["level"],
            "label or traits": _label(context, entity, cluster),
        }
        for cluster, count in store.sizes(db, entity, after)[:20]
    ]


def _examples(context: Context, entity: str, thread: str, cluster: int) -> list[str]:
    hidden = observer.private_threads(context, entity) - {thread}
    best = store.select(
        context.reading(), entity, "cluster = ? ORDER BY fit DESC LIMIT 30", cluster
    )
    shown = [one for one in best if one.thread not in hidden][:_EXAMPLES]
    return [event for one in shown for event in one.events]


def _label(context: Context, entity: str, cluster: int) -> str:
    db = context.reading()
    if (label := labels.current(db, entity, cluster))["level"]:
        return str(label["text"])
    query = "SELECT traits FROM tracker_clusters WHERE entity = ? AND cluster = ?"
    row = db.execute(query, (entity, cluster)).fetchone()
    return row[0] if row else ""
