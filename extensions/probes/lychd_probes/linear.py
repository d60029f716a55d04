"""A linear probe: ridge regression of each cluster against the rest, solved over the windows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_PENALTIES = (0.01, 0.1, 1, 10)  # beside rows whose mean squared length is 1


@dataclass(frozen=True)
class Probe:
    """It is made from the training windows alone."""

    errors: Array  # for each cluster, on training threads that were left out in turn
    weights: Array  # feature by cluster
    on_test: Array  # test window by cluster
    on_shuffled: Array  # the same for each shuffle of the training labels, in a middle axis


def fit(
    training: Array, test: Array, labels: Array, shuffled: Array, folds: Array, *, scale: bool
) -> Probe:
    """`labels` is window by cluster, and `shuffled` window by shuffle by cluster."""
    centre = training.mean(0, dtype=float)
    # A few of a transformer's activations are thousands of times the size of the others.
    spread = training.std(0, dtype=float) if scale else np.ones(len(centre))
    spread = spread + 1e-3 * np.median(spread) + 1e-9
    spread *= max(float(np.linalg.norm((training - centre) / spread)), 1e-9) / len(training) ** 0.5
    rows, others = (training - centre) / spread, (test - centre) / spread
    # The 1 is the intercept: a fold that is left out must not know the mean of its own labels.
    gram, across = rows @ rows.T + 1, others @ rows.T
    inverses = [np.linalg.inv(gram + penalty * np.eye(len(gram))) for penalty in _PENALTIES]
    errors = np.array([_left_out(inverse, labels, folds) for inverse in inverses])
    best = [*enumerate(inverses[n] for n in errors.argmin(0))]
    duals = np.stack([inverse @ labels[:, n] for n, inverse in best], -1)
    on_shuffled = np.stack([across @ (inverse @ shuffled[..., n]) for n, inverse in best], -1)
    return Probe(errors.min(0), rows.T @ duals / spread[:, None], across @ duals, on_shuffled)


def _left_out(inverse: Array, labels: Array, folds: Array) -> Array:
    """The squared error on each fold of a fit to the others, which needs no further fit."""
    duals, total = inverse @ labels, np.zeros(labels.shape[1])
    for fold in np.unique(folds):
        at = np.flatnonzero(folds == fold)
        total += (np.linalg.solve(inverse[np.ix_(at, at)], duals[at]) ** 2).sum(0)
    return total / len(labels)
