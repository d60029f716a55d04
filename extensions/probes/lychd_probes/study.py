"""From activations to a verdict on each cluster. It needs no PyTorch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lychd_probes import linear, measures, sample, words
from lychd_probes.evidence import INCONCLUSIVE, NOT_RECOVERABLE, RECOVERABLE
from lychd_probes.linear import Array, Probe
from lychd_probes.sample import Window

ENOUGH = 0.75  # AUC
_MARGIN = 0.02  # over the words


class Study:
    """`activations` is layer by window by width. `sample.lack` must pass each cluster."""

    def __init__(
        self,
        windows: Sequence[Window],
        is_test: Sequence[bool],
        activations: Array,
        clusters: Sequence[str],
    ) -> None:
        self._clusters, self._activations = clusters, activations
        self._test = test = np.array(is_test)
        self._labels = labels = np.array([[w.cluster == c for c in clusters] for w in windows])
        self._threads = threads = np.array([one.thread for one in windows])
        folds = np.array(sample.dealt([windows[int(n)] for n in np.flatnonzero(~test)], 5))
        mixed = measures.shuffled(labels[~test], threads[~test], 1)
        self._mixed = measures.shuffled(labels[test], threads[test], 2)

        def fit(rows: Array, *, scale: bool) -> Probe:
            return linear.fit(rows[~test], rows[test], labels[~test], mixed, folds, scale=scale)

        self._layers = [fit(rows, scale=True) for rows in activations]
        replies = words.bag([one.reply for one in windows], test)
        prompts = words.bag([one.prompt for one in windows], test)
        self._bags = [fit(rows, scale=False) for rows in (replies, np.hstack([replies, prompts]))]

    def _layer(self, n: int) -> int:
        """Chosen on the training threads. Layer 0, the embeddings, is only a control."""
        return 1 + int(np.argmin([probe.errors[n] for probe in self._layers[1:]]))

    def judge(self, cluster: str) -> dict[str, Any]:
        n = self._clusters.index(cluster)
        members, threads, layer = (
            self._labels[self._test, n],
            self._threads[self._test],
            self._layer(n),
        )
        scores = np.stack([probe.on_test[:, n] for probe in self._layers], 1)
        by_layer = measures.rounded(measures.auc(scores, members[:, None]))
        chance = [
            measures.interval(measures.auc(probe.on_shuffled[..., n], self._mixed[..., n]))
            for probe in self._layers
        ]
        bag = min(self._bags, key=lambda probe: probe.errors[n]).on_test[:, n]
        own, of_bag, of_embeddings = (
            measures.resampled(one, members, threads)
            for one in (scores[:, layer], bag, scores[:, 0])
        )
        low, high = measures.interval(own)
        verdict, reason = _verdict(by_layer[layer], low, high, chance[layer][1])
        # Wider, since it can raise a label, and every cluster has a try at it.
        gains = [measures.interval(own - other, 0.99) for other in (of_bag, of_embeddings)]
        return {
            "verdict": verdict,
            "reason": reason,
            "beyond_words": verdict == RECOVERABLE and min(gains)[0] >= _MARGIN,
            "layer": layer,
            "auc": by_layer[layer],
            "interval": [low, high],
            "shuffled": chance[layer],
            "words": round(float(measures.auc(bag, members)), 3),
            "over_words": gains[0],
            "over_embeddings": gains[1],
            "by_layer": by_layer,
            "shuffled_by_layer": chance,
        }

    def direction(self, cluster: str) -> dict[str, Array]:
        """The very one that was tested. The threshold is midway between the training means."""
        n = self._clusters.index(cluster)
        weights = self._layers[layer := self._layer(n)].weights[:, n]
        unit = (weights / max(float(np.linalg.norm(weights)), 1e-30)).astype(np.float32)
        along, members = self._activations[layer, ~self._test] @ unit, self._labels[~self._test, n]
        threshold = (along[members].mean() + along[~members].mean()) / 2
        return {"direction": unit, "layer": np.array(layer), "threshold": np.array(threshold)}


def _verdict(auc: float, low: float, high: float, chance: float) -> tuple[str, str]:
    if high < ENOUGH:
        return NOT_RECOVERABLE, f"the interval is below {ENOUGH}"
    if low < ENOUGH:
        return INCONCLUSIVE, f"the interval includes {ENOUGH}"
    if auc <= chance:
        return INCONCLUSIVE, "shuffled labels do as well"
    return RECOVERABLE, f"the interval is above {ENOUGH}, and shuffled labels do worse"
