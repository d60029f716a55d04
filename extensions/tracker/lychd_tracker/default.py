"""The default assistant manner: how the same model answers with no scaffold."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lychd_tracker import views
from lychd_tracker.embedding import Vectors
from lychd_tracker.grouping import NONE, Labels
from lychd_tracker.manner import NAMES

FEWEST = 8  # replies of one model


@dataclass(frozen=True)
class Defaults:
    models: np.ndarray  # their names; "" where the log gave none
    usual: Vectors  # each model's mean manner
    spread: Vectors  # how far a reply usually is from that
    rivals: Vectors  # the mean manner of each cluster

    @classmethod
    def of(
        cls, baseline: Vectors, models: Sequence[str], manners: Vectors, labels: Labels
    ) -> "Defaults":
        names = [name for name in sorted({*models}) if models.count(name) >= FEWEST]
        samples = [_said(baseline[np.array(models) == name]) for name in names]
        usual = np.array([views.mean(one) for one in samples])
        spread = np.array([np.sqrt(one.var(0, ddof=1).sum()) for one in samples])
        rivals = [views.mean(_said(manners[labels == n])) for n in {*labels.tolist()} - {NONE}]
        return cls(np.array(names, str), usual, spread.clip(0.5), np.array(rivals))

    def match(self, manners: Vectors, models: Sequence[str]) -> views.Flags:
        """Near its model's default, and nearer to that than to any cluster that is unlike it."""
        found, said = np.zeros(len(manners), bool), _said(manners)
        for name, usual, spread in zip(self.models, self.usual, self.spread, strict=True):
            gaps = np.linalg.norm(said - usual, axis=1)
            is_near = gaps <= 1.5 * spread
            for rival in self.rivals:
                if np.linalg.norm(rival - usual) > 0.6 * spread:
                    is_near &= gaps < np.linalg.norm(said - rival, axis=1)
            is_sole = len(self.models) == 1
            found |= is_near & [one == name or (is_sole and not (one and name)) for one in models]
        return found

    @classmethod
    def read(cls, saved: bytes) -> "Defaults":
        held = np.load(io.BytesIO(saved))
        return cls(*(held[name] for name in ("models", "usual", "spread", "rivals")))


def _said(manners: Vectors) -> Vectors:
    """A bare call has no tools, and takes its own time."""
    return np.delete(manners, [NAMES.index("tool use"), NAMES.index("delay")], 1)
