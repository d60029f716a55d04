"""What a review learns, and how it places the windows that come later."""

import io
from dataclasses import dataclass, fields

import numpy as np

from lychd_tracker import grouping, topics, views
from lychd_tracker.embedding import Vectors
from lychd_tracker.grouping import NONE, Labels
from lychd_tracker.views import Batch, View

FEWEST = 12  # windows, before anything is grouped
_GLANCE = 1000  # windows that show whether manners which do not last are worth grouping


@dataclass(frozen=True)
class Model:
    view: View
    points: Vectors
    labels: Labels
    centres: Vectors  # of each cluster, with every axis
    reach: Vectors  # how far from its centre a member can be

    @classmethod
    def of(cls, batch: Batch, view: View, points: Vectors, labels: Labels) -> "Model":
        """Without the windows that are in no cluster. There must be others."""
        whole, points, labels = (one[labels != NONE] for one in (view.whole(batch), points, labels))
        centres, sizes = grouping.centres(whole, labels), np.bincount(labels)
        # A member has drawn the centre towards itself, as a newcomer has not.
        gaps = np.linalg.norm(whole - centres[labels], axis=1) * (1 + 1 / sizes[labels])
        reach = np.zeros(len(sizes), np.float32)
        for label in np.flatnonzero(sizes):
            reach[label] = max(np.quantile(gaps[labels == label], 0.98), np.median(gaps))
        return cls(view, points, labels, centres, reach * np.float32(_SLACK[view.basis]) + 0.05)

    def place(self, batch: Batch) -> tuple[Labels, Vectors]:
        """Each window's cluster, or NONE if it is like none, and its silhouette."""
        points = self.view.project(batch)
        near = grouping.nearest(points, self.points, min(7, len(self.points)))
        labels = grouping.vote(self.labels[near])
        gaps = np.linalg.norm(self.view.whole(batch) - self.centres[labels], axis=1)
        is_in = (gaps <= self.reach[labels]) & visible(batch, self.view.basis)
        fits = grouping.silhouettes(np.r_[points, self.points], np.r_[labels, self.labels])
        return np.where(is_in, labels, NONE), fits[: len(labels)] * is_in

    def arrays(self) -> dict[str, np.ndarray]:
        own = {one.name: getattr(self, one.name) for one in fields(self)[1:]}
        return own | {f"view_{name}": np.asarray(one) for name, one in vars(self.view).items()}

    @classmethod
    def read(cls, saved: bytes) -> "Model":
        held = np.load(io.BytesIO(saved))
        basis, centre, axes, lasting = (held[f"view_{one.name}"] for one in fields(View))
        view = View(str(basis), centre, axes, float(lasting))
        return cls(view, *(held[one.name] for one in fields(cls)[1:]))


# Meanings lie on a sphere, where nothing is far from anything.
_SLACK = {"meaning": 1.03, "manner": 1.25}


def visible(batch: Batch, basis: str) -> views.Flags:
    return batch.answered if basis == "manner" else np.asarray(batch.meanings.any(1))


def find(batch: Batch, seed: int, basis: str = "") -> tuple[View, Vectors, Labels]:
    """Group by manner if there are clear manners that are not mere topic, or else by meaning."""
    if basis != "meaning" and batch.answered.sum() >= max(FEWEST, len(batch) / 2):
        view = views.by_manner(batch.only(batch.answered))
        glance = np.isin(np.arange(len(batch)), np.flatnonzero(batch.answered)[:_GLANCE])
        is_long = not view.lasting and batch.answered.sum() > _GLANCE
        if basis or not is_long or _by(batch.only(glance), view, seed)[2] >= 0.5:
            points, labels, score = _by(batch, view, seed)
            topic = topics.overall(batch, labels)
            needed = 0.35 if view.lasting and topic is not None else 0.55
            if basis or (score >= needed and (topic or 0) < 0.5):
                return view, points, labels
    view = views.by_meaning(batch)
    return view, *_by(batch, view, seed)[:2]


def _by(batch: Batch, view: View, seed: int) -> tuple[Vectors, Labels, float]:
    points, seen = view.project(batch), visible(batch, view.basis)
    if view.basis == "manner":
        # Counts are whole numbers, so each wording would be a tight group of its own. This blurs
        # what is finer than the usual step from one window to the next.
        blur = np.random.default_rng(0).standard_normal(points.shape, np.float32)
        points = points + blur * np.float32(0.4 if view.lasting else 0.15)
    labels, score = np.full(len(batch), NONE), 0.0
    if seen.sum() >= FEWEST:
        labels[seen], score = grouping.group(points[seen], seed, is_blurred=view.basis == "manner")
    return points, labels, score
