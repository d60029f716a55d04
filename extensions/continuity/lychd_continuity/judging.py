"""The running generation's tracker compares the answers of the two sides."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

import lychd_tracker as tracker
from lychd.api import Context
from lychd_continuity.noise import Deals
from lychd_tracker import embedding, manner

FALSE_ALARMS = 0.02  # of updates that make no difference, over all measures together
# Many runs would find any rewording. And a model copies the layout of its prompt, which is manner.
LEAST_SHIFT = {"meaning": 0.05, "manner": 0.15}
_REACHED = 4  # answers of the running generation in a cluster, for it to be judged


@dataclass(frozen=True)
class Measure:
    text: str
    is_lost: bool = False


def compare(
    context: Context,
    entity: str,
    questions: Sequence[str],
    before: Sequence[str],
    after: Sequence[str],
    cued: Collection[str],
) -> list[Measure]:
    """One for each configuration, then for the meaning and the manner of all the answers."""
    runs, texts = len(before) // len(questions), [*before, *after]
    deals, asked = Deals(len(questions), runs), [one for one in questions for _ in range(runs)]
    placed = [
        tracker.assign(context, entity, [exchange])[0]["cluster"] if cued else None
        for exchange in zip(asked * 2, texts, strict=True)
    ]
    old, new = Counter(placed[: len(before)]), Counter(placed[len(before) :])
    reached = sorted(one for one in old if one and old[one] >= _REACHED)
    rare = FALSE_ALARMS / (len(reached) + 2)
    found = []
    for cluster in reached:
        is_weak = new[cluster] < old[cluster] / 2
        is_lost = is_weak and deals.drop([one == cluster for one in placed]) <= rare
        what = "is lost" if is_lost else "is rarer, within noise" if is_weak else "came back"
        counts = f"{new[cluster]} answers, {old[cluster]} before"
        found.append(Measure(f"configuration {cluster} {what} ({counts})", is_lost))
    for cluster in sorted({*cued} - {*reached}):
        found.append(Measure(f"configuration {cluster} was not reached before the update either"))
    views = {
        "meaning": embedding.embedder(context).embed(texts),
        "manner": np.nan_to_num([manner.measure(text) for text in texts]),
    }
    for name, vectors in views.items():
        size, chance = deals.shift(vectors)
        is_lost = size >= LEAST_SHIFT[name] and chance <= rare
        what = "moved beyond run-to-run noise" if is_lost else "held"
        figures = f"shift {max(0, size):.2f}, p {chance:.4f}"
        found.append(Measure(f"the {name} of its answers {what} ({figures})", is_lost))
    return found
