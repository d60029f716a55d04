"""The area under the ROC curve (AUC), and its spread. Threads are independent; windows are not."""

import numpy as np

from lychd_probes.linear import Array

SHUFFLES, _DRAWS = 200, 2000


def auc(scores: Array, labels: Array) -> Array:
    """Along the first axis: the chance that a member scores above another window. Ties are half."""
    last = len(scores) - 1
    rising = scores.argsort(0, kind="stable").argsort(0)
    falling = last - (-scores).argsort(0, kind="stable").argsort(0)
    members = labels.sum(0)
    above = ((rising + falling) / 2 * labels).sum(0) - members * (members - 1) / 2
    return np.asarray(above / (members * (len(labels) - members)))


def resampled(scores: Array, members: Array, threads: Array) -> Array:
    """The AUC in bootstrap samples of the threads. They are the same samples for any scores."""
    is_of = (threads[:, None] == np.unique(threads)).astype(float)
    count = is_of.shape[1]
    times = np.random.default_rng(0).multinomial(count, [1 / count] * count, _DRAWS)
    above = (np.sign(scores[members, None] - scores[~members]) + 1) / 2
    wins = ((times @ (is_of[members].T @ above @ is_of[~members])) * times).sum(1)
    pairs = (times @ is_of[members].sum(0)) * (times @ is_of[~members].sum(0))
    return np.asarray(wins[pairs > 0] / pairs[pairs > 0])


def shuffled(labels: Array, threads: Array, seed: int) -> Array:
    """Window by shuffle by cluster. Whole threads' labels change places, so that runs stay runs."""
    chance = np.random.default_rng(seed)
    number = np.unique(threads, return_inverse=True)[1]
    orders = [chance.permutation(number.max() + 1)[number] for _ in range(SHUFFLES)]
    return np.stack([labels[order.argsort(kind="stable")] for order in orders], 1)


def interval(values: Array, share: float = 0.95) -> list[float]:
    return rounded(np.quantile(values, [(1 - share) / 2, (1 + share) / 2]))


def rounded(values: Array) -> list[float]:
    return [round(float(value), 3) for value in values]
