"""A tracked home, and activations with known truth."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tracker/tests"))
from tracker_homes import Tracked, ids
from tracker_planted import Planted


def tracked(root, stories=45):
    """With the cluster of each planted manner."""
    home, planted = Tracked(root, ("observer", "tracker", "probes")), Planted(1).stories(stories)
    return home, planted, ids(home.track(planted.events), planted.manners)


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
