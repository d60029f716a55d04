"""Find groups among points, with nobody to say how many there are."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lychd_tracker import cores
from lychd_tracker.embedding import Vectors

Labels = NDArray[np.int64]
NONE = -1
NEIGHBOURS = 15
SMALLEST = 4  # windows in a cluster
_IGRAPH = threading.Lock()  # it has one source of random numbers


def nearest(points: Vectors, among: Vectors, k: int) -> Labels:
    """The k nearest for each point, nearest first."""
    half = (among**2).sum(1) / 2

    def of(start: int) -> Labels:
        far = points[start : start + 256] @ among.T
        np.subtract(half, far, out=far)
        near = np.argpartition(far, k - 1, axis=1)[:, :k]
        return np.take_along_axis(near, np.take_along_axis(far, near, 1).argsort(1), 1)

    return np.concatenate(cores.each(of, range(0, len(points), 256)))


def centres(points: Vectors, labels: Labels) -> Vectors:
    """Row i is the mean of the points labelled i."""
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
    means: Vectors = members @ points / members.sum(1, keepdims=True).clip(1)
    return means


def silhouettes(points: Vectors, labels: Labels) -> Vectors:
    """From -1 to 1: how much nearer each point is to its own group than to the next."""
    sizes, rows = np.bincount(labels), np.arange(len(points))
    if np.count_nonzero(sizes) < 2:
        return np.zeros(len(points), np.float32)
    norms = (points**2).sum(1)
    far = norms[:, None] - 2 * points @ centres(points, labels).T
    far += np.bincount(labels, norms) / sizes.clip(1)
    far.clip(0, out=far)  # rounding can put a copy at less than no distance
    own = far[rows, labels] * sizes[labels] / (sizes[labels] - 1).clip(1)
    far[rows, labels] = far[:, sizes == 0] = np.inf
    other = far.min(1)
    scores = (other - own) / np.maximum(own, other).clip(1e-9) * (sizes[labels] >= SMALLEST)
    return np.asarray(scores, np.float32)


def _graph(points: Vectors) -> tuple[Any, Labels]:
    import igraph

    n = len(points)
    k = min(NEIGHBOURS, max(3, n // 8), n - 1)
    near = nearest(points, points, k + 1)  # one of them is the point itself
    edges = np.c_[np.arange(n).repeat(k + 1), near.ravel()].tolist()
    graph = igraph.Graph(n, edges)  # type: ignore[no-untyped-call]
    graph.es["weight"] = [1] * graph.ecount()
    return graph.simplify(combine_edges="sum"), near


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    import igraph

    with _IGRAPH:
        igraph.set_random_number_generator(random.Random(seed))
        yield


def layout(points: Vectors) -> Vectors:
    """Places in the unit square, where neighbours lie together."""
    with _seeded(0):
        places = np.array(_graph(points)[0].layout_fruchterman_reingold(grid=False).coords)
    return np.asarray((places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9), np.float32)


def group(points: Vectors, seed: int, *, is_blurred: bool) -> tuple[Labels, float]:
    """Leiden on the graph of neighbours, at the resolution whose groups stand apart best.

    Gives each point's group, or NONE, and the mean silhouette.
    """
    n, (graph, near) = len(points), _graph(points)
    # Copies of an exchange may outnumber a point's neighbours, and so not all be linked.
    firsts: dict[bytes, int] = {}
    originals = [firsts.setdefault(point.tobytes(), row) for row, point in enumerate(points)]

    def leiden(resolution: float, rounds: int = 2) -> Labels:
        found = graph.community_leiden("modularity", "weight", resolution, n_iterations=rounds)
        return np.array(found.membership)[originals]

    scores: dict[float, float] = {}
    with _seeded(seed):
        for resolution in (2.0**step for step in count(-4)):
            labels = leiden(resolution)
            scores[resolution] = float(silhouettes(points, labels).mean())
            is_past = resolution > 1 and scores[resolution] < 0.8 * max(scores.values())
            if is_past or labels.max() > n / 8 or resolution > n:
                break
        # Of nearly equal ones the coarsest. But where a blur has left nothing fine to find by
        # chance the finest, since the silhouette favours joining two groups that lie close.
        top = max(scores.values())
        good = [
            one for one in scores if scores[one] >= top - abs(top) * (0.12 if is_blurred else 0.03)
        ]
        best = good[-1] if is_blurred else good[0]
        # The run that is most like the others, so that the seed matters little.
        runs = np.array([leiden(best) for _ in range(5)])
    joined = runs[:, near] == runs[:, :, None]
    labels = runs[np.abs(joined - joined.mean(0)).sum((1, 2)).argmin()]
    score = float(silhouettes(points, labels).mean())
    return np.where(np.bincount(labels)[labels] >= SMALLEST, labels, NONE), score


def vote(labels: Labels) -> Labels:
    """The commonest label of each row, where the earlier ones count for more."""
    weights = 1 / np.sqrt(np.arange(1, labels.shape[1] + 1))
    support = (labels[:, :, None] == labels[:, None, :]) @ weights
    won: Labels = labels[np.arange(len(labels)), support.argmax(1)]
    return won
