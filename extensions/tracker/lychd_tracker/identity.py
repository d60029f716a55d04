"""Carry the clusters' ids from one review to the next."""

from collections import Counter

import numpy as np

from lychd_tracker.embedding import Vectors
from lychd_tracker.grouping import NONE, Labels, silhouettes
from lychd_tracker.views import Flags

_MARGIN = 0.04  # of the mean silhouette: what moving reviewed windows has to gain


def carry(
    points: Vectors, groups: Labels, old: Labels, reviewed: Flags, ids: int, *, is_same_view: bool
) -> tuple[Labels, bool]:
    """Each window's id, new ones counting from `ids`, and whether the reviewed kept theirs."""
    known = np.where(reviewed, old, NONE)
    is_both = (known != NONE) & (groups != NONE)
    overlaps = Counter(zip(known[is_both].tolist(), groups[is_both].tolist(), strict=True))
    went: dict[int, int] = {}  # the group that most of each old cluster is in
    heirs = {NONE: NONE}
    for (was, group), shared in overlaps.most_common():
        either = ((known == was) | ((groups == group) & (known != NONE))).sum()
        if was not in went and (is_same_view or shared > either / 2):
            went[was] = group
            heirs.setdefault(group, was)
    for group, _ in Counter(groups.tolist()).most_common():
        heirs.setdefault(group, ids + len(heirs))
    labels = np.array([heirs[group] for group in groups.tolist()])
    agrees = np.array([went.get(was, -2) for was in old.tolist()]) == groups
    kept = np.where((known != NONE) | agrees, old, labels)
    stays = is_same_view and _score(points, kept) >= _score(points, labels) - _MARGIN
    labels = kept if stays else labels
    is_new = labels >= ids
    labels[is_new] = ids + np.unique(labels[is_new], return_inverse=True)[1]
    return labels, stays


def _score(points: Vectors, labels: Labels) -> float:
    return float((silhouettes(points, labels + 1) * (labels != NONE)).mean())
