"""A tracked home, and activations with known truth."""

import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tracker/tests"))
from tracker_homes import Tracked, clusters
from tracker_planted import Planted


def tracked(root, stories=45):
    """With the cluster that has most of each planted manner."""
    home, planted = Tracked(root, ("observer", "tracker", "probes")), Planted(1).stories(stories)
    found = clusters(home.track(planted.events))
    pairs = Counter((manner, found[name]) for name, manner in planted.manners.items())
    return home, planted, dict(sorted(pairs, key=pairs.get))


class Planting:
    """In place of a model: noise, and in layer 2 a direction for the replies of one manner."""

    revision, device = None, "cpu"

    def __init__(self, planted, manner, meanwhile=lambda: None):
        said = zip(planted.events[1::2], planted.manners.values(), strict=True)
        self.replies = {event["text"] for event, kind in said if kind == manner}
        self.meanwhile = meanwhile

    def capture(self, exchanges, tell):
        import numpy as np

        self.read = exchanges
        self.meanwhile()
        found = np.random.default_rng(0).normal(size=(4, len(exchanges), 8))
        found[2, :, 5] += [6 * (reply in self.replies) for _, reply in exchanges]
        return found
