"""Is a difference between two generations more than that between two runs of one?

If the update made no difference, it would not matter which answers to a question were whose. So
they are dealt out again at random, to see how often chance gives as large a difference.
"""

import numpy as np
from numpy.typing import ArrayLike

_DEALS = 5000


class Deals:
    """For the running generation's answers, question by question, and then the candidate's."""

    def __init__(self, questions: int, runs: int) -> None:
        self._each = questions * runs
        sides = np.tile(np.repeat([1.0, -1.0], runs), (_DEALS, questions, 1))
        sides[1:] = np.random.default_rng(0).permuted(sides[1:], axis=2)  # the first is the truth
        self._signs = np.hstack([half.reshape(_DEALS, -1) for half in np.split(sides, 2, axis=2)])
        question = np.tile(np.repeat(np.arange(questions), runs), 2)
        self._across = question[:, None] != question

    def drop(self, hits: ArrayLike) -> float:
        """The chance that the candidate would have so many fewer."""
        return _chance(self._signs @ np.asarray(hits, float))

    def shift(self, vectors: ArrayLike) -> tuple[float, float]:
        """How far the answers moved in one direction, and the chance of that.

        It is the squared distance between the two means, as a share of the answers' variance.
        Only products across questions count, so noise adds nothing to it on average.
        """
        rows = np.asarray(vectors, float)
        products = rows @ rows.T * self._across
        moved = ((self._signs @ products) * self._signs).sum(1) / (self._across.sum() / 4)
        variance = sum(side.var(0).sum() for side in np.split(rows, 2)) / 2
        return float(moved[0] / max(variance, 1e-3)), _chance(moved)


def _chance(dealt: np.ndarray) -> float:
    return float((dealt >= dealt[0] - 1e-9).mean())
