"""How much of a cluster is mere topic, and what sets its manner apart."""

import numpy as np

from lychd_tracker import grouping, views
from lychd_tracker.embedding import Vectors
from lychd_tracker.grouping import NONE, Labels
from lychd_tracker.manner import NAMES
from lychd_tracker.views import Batch

_VOTERS = 9


def overall(batch: Batch, labels: Labels) -> float | None:
    """Of all clusters together."""
    found = _from_prompts(batch, labels)
    sizes = [(labels == label).sum() for label in found]
    return float(np.average([*found.values()], weights=sizes)) if found else None


def shares(batch: Batch, labels: Labels, basis: str) -> dict[int, float]:
    """From 0 to 1: how well the prompts alone tell who is in it. Absent if it has no prompts.

    A cluster of meanings is also topic as far as its manner fails to tell.
    """
    found = _from_prompts(batch, labels)
    if basis == "manner":
        return found
    seen, manners = batch.answered, batch.manners[:, : len(NAMES)]
    told = _told(np.nan_to_num(manners - views.mean(manners))[seen], batch.only(seen), labels[seen])
    return {n: max(found.get(n, 0), 1 - told.get(n, 0)) for n in {*labels.tolist()} - {NONE}}


def _from_prompts(batch: Batch, labels: Labels) -> dict[int, float]:
    seen = np.asarray(batch.prompts.any(1))
    if seen.sum() < len(batch) / 2:
        return {}
    asked = batch.only(seen)
    asked = Batch(asked.prompts, np.zeros((1, 1), np.float32), asked.manners, asked.follows)
    return _told(views.by_meaning(asked).project(asked), asked, labels[seen])


def _told(points: Vectors, batch: Batch, labels: Labels) -> dict[int, float]:
    """Cohen's kappa for each cluster, when each window's neighbours vote on its cluster."""
    if len(points) < 2:
        return {}
    # A window's neighbours in its own thread share its cluster, whatever that is made of.
    apart = 2 * views.MEMORY
    near = grouping.nearest(points, points, min(len(points), _VOTERS + 2 * apart + 1))
    stretch, rows = np.cumsum(~batch.follows), np.arange(len(points))[:, None]
    is_close = (stretch[near] == stretch[rows]) & (np.abs(near - rows) <= apart)
    order = is_close.argsort(1, kind="stable")[:, :_VOTERS]
    voters = labels[np.take_along_axis(near, order, 1)]
    guesses = grouping.vote(np.where(np.take_along_axis(is_close, order, 1), NONE, voters))
    found = {}
    for label in {*labels.tolist()} - {NONE}:
        guessed, real = guesses == label, labels == label
        chance = guessed.mean() * (~real).mean() + real.mean() * (~guessed).mean()
        found[label] = float(max(0, 1 - (guessed != real).mean() / chance)) if chance else 0.0
    return found


def traits(manners: Vectors, labels: Labels) -> dict[int, str]:
    """Of each cluster, such as "more hedging, less length". No word is of any conversation."""
    manners, found = manners[:, : len(NAMES)], {}
    spread = np.sqrt(views.mean((manners - views.mean(manners)) ** 2))
    known, values = ~np.isnan(manners), np.nan_to_num(manners).astype(float)
    everyone, whole = known.sum(0), values.sum(0)
    for label in sorted({*labels.tolist()} - {NONE}):
        inside, own = known[labels == label].sum(0), values[labels == label].sum(0)
        gaps = own / inside.clip(1) - (whole - own) / (everyone - inside).clip(1)
        gaps *= (inside > 0) * (everyone > inside) / (spread + 0.1)
        # That it lacks what another cluster is known by says less than what it has itself.
        ranked = np.argsort(-np.where(gaps > 0, gaps, -0.7 * gaps))[:3]
        said = (_worded(NAMES[n], gaps[n] > 0) for n in ranked if abs(gaps[n]) >= 0.6)
        found[label] = ", ".join(said)
    return found


def _worded(name: str, is_more: bool) -> str:
    if name.endswith("length"):
        what = "replies" if name == "length" else "sentences"
        return f"{'longer' if is_more else 'shorter'} {what}"
    less = "fewer" if name.split()[0].endswith("s") else "less"
    return f"{'more' if is_more else less} {name}"
