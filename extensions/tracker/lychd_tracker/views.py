"""Two views of the windows, by meaning and by manner. Each keeps what lasts along a thread."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lychd_tracker.embedding import Vectors
from lychd_tracker.manner import NAMES

Flags = NDArray[np.bool_]
MEMORY = 8  # earlier windows that still colour a window's meaning
_FADING = 0.7
_FEWEST_STEPS = 12
_LEAST = 0.35  # small words follow the topic a little, and so last a little


@dataclass(frozen=True)
class Batch:
    """Windows as arrays, each thread's together and in order."""

    prompts: Vectors  # zero where there is none
    replies: Vectors
    manners: Vectors
    follows: Flags  # whether the row before is the window before

    def __len__(self) -> int:
        return len(self.follows)

    def only(self, wanted: Flags) -> "Batch":
        *arrays, follows = (getattr(self, one.name) for one in fields(self))
        stretch = np.cumsum(~follows)[wanted]
        prompts, replies, manners = (one[wanted] for one in arrays)
        return Batch(prompts, replies, manners, np.diff(stretch, prepend=-1) == 0)

    @property
    def answered(self) -> Flags:
        found: Flags = ~np.isnan(self.manners[:, 0])
        return found

    @property
    def meanings(self) -> Vectors:
        return unit(self.prompts + self.replies)


@dataclass(frozen=True)
class View:
    basis: str  # "meaning" or "manner"
    centre: Vectors
    axes: Vectors
    lasting: float  # from 0 to 1: how well its best axis lasts to the next window, beyond chance

    def project(self, batch: Batch) -> Vectors:
        """A window's point depends on no later window."""
        if self.basis == "manner":
            return np.asarray(np.nan_to_num(batch.manners - self.centre) @ self.axes)
        points = unit((batch.meanings - self.centre) @ self.axes)
        total, linked = points.copy(), batch.follows.copy()
        for lag in range(1, MEMORY + 1 if self.lasting else 0):
            total[linked] += _FADING**lag * points[np.flatnonzero(linked) - lag]
            linked &= np.roll(batch.follows, lag)
        return unit(total)

    def whole(self, batch: Batch) -> Vectors:
        """With every axis. What is new may differ from the known along none that were kept."""
        return replace(self, axes=np.eye(len(self.centre), dtype=np.float32)).project(batch)


def unit(rows: Vectors) -> Vectors:
    scaled: Vectors = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)
    return scaled


def mean(rows: Vectors) -> Vectors:
    """Of the values that are known."""
    return np.asarray(np.nansum(rows, 0) / (~np.isnan(rows)).sum(0).clip(1), np.float32)


def by_meaning(batch: Batch) -> View:
    centre = mean(batch.meanings)
    axes, lasting = _lasting(batch.meanings - centre, batch.follows)
    if lasting < 0.5:
        return View("meaning", centre, np.eye(len(centre), dtype=np.float32), 0)
    return View("meaning", centre, axes, lasting)


def by_manner(batch: Batch) -> View:
    centre = mean(batch.manners)
    axes, lasting = _lasting(np.nan_to_num(batch.manners - centre), batch.follows, _LEAST)
    if lasting < _LEAST:
        return View("manner", centre, np.eye(len(centre), len(NAMES), dtype=np.float32), 0)
    # Points on a line make a chain, which would be cut anywhere. The blur fills these axes.
    return View("manner", centre, np.pad(axes, [(0, 0), (0, max(0, 6 - axes.shape[1]))]), lasting)


def _lasting(rows: Vectors, follows: Flags, least: float = 0) -> tuple[Vectors, float]:
    """Slow feature analysis (Wiskott and Sejnowski 2002): axes weighted by how well they last."""
    later = np.flatnonzero(follows)
    if len(later) < max(_FEWEST_STEPS, len(rows) / 4):
        return rows[:0], 0
    # With more axes than the steps can support, some would last by chance.
    main = principal(rows, len(later) // 6)
    rows = rows @ main

    def solve(now: Vectors, before: Vectors) -> tuple[Any, Any, float]:
        step = (now - before).T @ (now - before) / len(now) / 2
        sizes, turn = np.linalg.eigh(step.astype(float))
        even = turn / np.sqrt(sizes.clip(0) + sizes.sum() / len(main) + 1e-6)
        shared = now.T @ before / len(now)
        kept, axes = np.linalg.eigh(even.T @ (shared + shared.T) @ even / 2)
        kept = kept.clip(0) / (1 + kept.clip(0))
        return even @ axes, kept, float(kept[-1])

    axes, kept, best = solve(rows[later], rows[later - 1])
    mixed = np.random.default_rng(0).permutation(rows)
    chance = solve(mixed[later], mixed[later - 1])[2]
    useful = kept > chance + least * (1 - chance)
    weighted = main @ axes[:, useful] * kept[useful]
    return weighted.astype(np.float32), max(0, (best - chance) / (1 - chance))


def principal(rows: Vectors, most: int) -> Vectors:
    """The axes along which centred rows vary most, the first first."""
    return np.asarray(np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :most], np.float32)
