"""A review: find the clusters afresh from all that there is, and keep their ids."""

import io
import uuid
import zlib
from collections.abc import Sequence
from itertools import groupby
from sqlite3 import Connection

import numpy as np

from lychd.api import Context
from lychd_tracker import grouping, identity, intake, model, store, topics
from lychd_tracker.default import Defaults
from lychd_tracker.grouping import NONE, Labels
from lychd_tracker.model import Model
from lychd_tracker.store import Progress
from lychd_tracker.views import MEMORY, Batch
from lychd_tracker.windows import Window

MOST = 6000  # windows that a review learns from; it places the others
_STRETCH = 50


def sample(db: Connection, entity: str, windows: Sequence[Window]) -> tuple[list[Window], Batch]:
    """Whole stretches of threads, and mostly the same ones each time."""
    stretches = [
        whole[start : start + _STRETCH]
        for whole in ([*some] for _, some in groupby(windows, lambda one: one.thread))
        for start in range(0, len(whole), _STRETCH)
    ]
    stretches.sort(key=lambda some: zlib.crc32(some[0].events[0].encode()))
    chosen = {one.start for one in [one for some in stretches for one in some][:MOST]}
    rows = [n for n, one in enumerate(windows) if one.start in chosen]
    some, follows = [windows[n] for n in rows], intake.following(windows)
    linked = [follows[n] and windows[n - 1].start in chosen for n in rows]
    return some, intake.load(db, entity, some, linked)


def labels_of(windows: Sequence[Window]) -> Labels:
    return np.array([NONE if one.cluster is None else one.cluster for one in windows], np.int64)


def place(
    db: Connection, entity: str, saved: bytes, windows: Sequence[Window], wanted: set[int]
) -> None:
    """Fill in the wanted ones, by their start. The others are what came before them."""
    known, defaults = Model.read(saved), Defaults.read(saved)
    for start in range(0, len(windows), 2000):
        some = windows[max(0, start - MEMORY) : start + 2000]
        if not any(one.start in wanted for one in some):
            continue
        batch = intake.load(db, entity, some, intake.following(some))
        is_default = defaults.match(batch.manners, [one.model for one in some])
        found = zip(some, *known.place(batch), is_default.tolist(), strict=True)
        for one, label, fit, is_like in [*found][MEMORY if start else 0 :]:
            if one.start in wanted:
                one.cluster = None if label == NONE else int(label)
                one.fit, one.is_default = float(fit), is_like


def review(context: Context, row: Progress, seed: int) -> None:
    db, entity = context.reading(), row.entity
    windows = store.tracked(db, entity)
    is_enough = len(windows) >= model.FEWEST
    saved, found = _learn(db, row, windows, seed) if is_enough else (None, [])
    for one in [] if saved else windows:
        one.cluster, one.fit, one.is_default = None, 0, False
    with store.changing(context, row) as db:
        store.place(db, windows)
        store.clear(db, entity, "models")
        if saved:
            db.execute("INSERT INTO tracker_models VALUES (?, ?)", (entity, saved))
        db.executemany(
            "INSERT INTO tracker_clusters VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET topic = excluded.topic, traits = excluded.traits",
            [(entity, label, uuid.uuid4().hex, *rest) for label, *rest in found],
        )
        row.reviewed = max((one.start for one in windows), default=0)
        # A review places every window, so a fixed step would cost ever more for each new one.
        step = min(len(windows) // 4, max(2000, len(windows) // 20))
        row.due = max(model.FEWEST, len(windows) + step)


def _learn(
    db: Connection, row: Progress, windows: list[Window], seed: int
) -> tuple[bytes | None, list[tuple[int, float | None, str]]]:
    """Gives the model, and each cluster with its share of topic and its traits."""
    some, batch = sample(db, row.entity, windows)
    view, points, groups = model.find(batch, seed)
    reviewed = np.array([one.start <= row.reviewed for one in some])
    labels, stays = identity.carry(
        points, groups, labels_of(some), reviewed, row.ids, is_same_view=view.basis == row.basis
    )
    if labels.max() == NONE:
        return None, []
    row.basis, row.ids = view.basis, max(row.ids, int(labels.max()) + 1)
    baseline = store.baseline(db, row.entity)
    models = [one.model for one in baseline]
    defaults = Defaults.of(intake.manners(db, baseline), models, batch.manners, labels)
    arrays = Model.of(batch, view, points, labels).arrays() | vars(defaults)
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)

    others = {one.start for one in windows} - {one.start for one in some}
    settled = [(one, one.cluster) for one in windows if stays and one.start <= row.reviewed]
    place(db, row.entity, file.getvalue(), windows, others)
    for one, cluster in settled:
        one.cluster = one.cluster if cluster is None else cluster
    fits = grouping.silhouettes(points, labels + 1) * (labels != NONE)
    is_default = defaults.match(batch.manners, [one.model for one in some])
    for n, one in enumerate(some):
        one.cluster = None if labels[n] == NONE else int(labels[n])
        one.fit, one.is_default = float(fits[n]), bool(is_default[n])
    shares = topics.shares(batch, labels, view.basis)
    traits = topics.traits(batch.manners, labels)
    return file.getvalue(), [(label, shares.get(label), said) for label, said in traits.items()]
