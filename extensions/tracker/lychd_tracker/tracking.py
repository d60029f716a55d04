"""Bring an entity's windows up to date."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from sqlite3 import Connection
from typing import Any

import numpy as np

from lychd.api import Context, LychdError
from lychd_tracker import embedding, intake, manner, review, store
from lychd_tracker.default import Defaults
from lychd_tracker.grouping import NONE
from lychd_tracker.model import FEWEST, Model
from lychd_tracker.store import Overtaken, Progress
from lychd_tracker.views import MEMORY, Batch
from lychd_tracker.windows import Window, cluster_id

_NEW, _AT_ONCE = "NOT is_placed ORDER BY start LIMIT ?", 10_000


def update(
    context: Context,
    entity: str,
    tell: Callable[[str], None] = lambda text: None,
    *,
    seed: int = 0,
    is_review: bool = False,
    seconds: float = math.inf,
) -> bool:
    """True if there was a review. After so many seconds, embedding is left for the next call."""
    until = time.monotonic() + seconds
    while True:
        with suppress(Overtaken):  # then another has made headway
            row = store.progress(context.reading(), entity)
            intake.read_events(context, row)
            done = 0
            while new := store.select(context.reading(), entity, _NEW, _AT_ONCE):
                if done and time.monotonic() > until:
                    return False
                if done:
                    tell(f"{done:,} new windows are done")
                spoken = [one for one in new if not one.is_baseline]
                if not intake.embed(context, row, spoken, tell, until):
                    return False
                _place(context, row, new)
                done += len(new)
            if is_due := is_review or _is_due(context.reading(), row, bool(done)):
                tell("reviewing the clusters")
                review.review(context, row, seed)
            return is_due


def _place(context: Context, row: Progress, new: list[Window]) -> None:
    db = context.reading()
    spoken = sorted((w for w in new if not w.is_baseline), key=lambda w: (w.thread, w.start))
    if saved := store.model(db, row.entity):
        windows = []
        for thread, some in groupby(spoken, lambda one: one.thread):
            first, *rest = some
            before = store.last(db, row.entity, thread, MEMORY, first.start)
            windows += [*(one for one in before if not one.is_baseline), first, *rest]
        review.place(db, row.entity, saved, windows, {one.start for one in spoken})
        for one in spoken:
            one.on_arrival = one.cluster
    with store.changing(context, row) as db:
        store.place(db, new)
        row.due = row.due if len(spoken) == len(new) else 0  # the default manner is learnt anew


def _is_due(db: Connection, row: Progress, has_new: bool) -> bool:
    """When the windows have grown by a quarter, or many of the new ones are like no cluster."""
    if row.due and not has_new:
        return False
    count, strays = db.execute(
        "SELECT count(*), total(cluster IS NULL AND start > ?) FROM tracker_windows "
        "INDEXED BY tracker_windows_by_fit WHERE entity = ?",
        (row.reviewed, row.entity),
    ).fetchone()
    return bool(count and (count >= row.due or strays >= max(FEWEST, count / 50)))


def assign(
    context: Context, entity: str, exchanges: Sequence[tuple[str, str]], model: str = ""
) -> list[dict[str, Any]]:
    db = context.reading()
    is_current = store.progress(db, entity).made_with.endswith(" " + embedding.model_name(context))
    if not (is_current and (saved := store.model(db, entity))):
        raise LychdError(f"{entity} has no clusters yet.", "`lychd tracker run` looks for them.")
    if not exchanges:
        return []
    texts = [text.strip() for exchange in exchanges for text in exchange]
    rows = {text: n for n, text in enumerate({*texts})}
    vectors = embedding.embedder(context).embed([*rows])[[rows[text] for text in texts]]
    vectors[[not text for text in texts]] = 0
    manners = np.array([manner.measure(reply) for reply in texts[1::2]], np.float32)
    batch = Batch(vectors[::2], vectors[1::2], manners, np.arange(len(exchanges)) > 0)
    is_default = Defaults.read(saved).match(manners, [model] * len(batch))
    return [
        {
            "cluster": None if label == NONE else cluster_id(int(label)),
            "fit": round(float(fit), 3),
            "default_manner": bool(is_like),
        }
        for label, fit, is_like in zip(*Model.read(saved).place(batch), is_default, strict=True)
    ]
