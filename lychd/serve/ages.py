"""Choose the newest release that has been out for long enough.

Its age counts from when this home first saw it. Every date in a repository is upstream's to forge.
"""

import time
from dataclasses import dataclass

from lychd.codex.upstream import Upstream
from lychd.vessel import Vessel
from lychd_crypt import upstream
from lychd_crypt.dream import Dream


@dataclass(frozen=True)
class Release:
    commit: str
    tag: str | None
    seen: float


def survey(vessel: Vessel, name: str, remote: Upstream) -> list[Release]:
    """What upstream has on offer, newest first. What it withdrew is forgotten, and starts anew."""
    dream, base, fact = vessel.home.dream(name), vessel.bases[name], f"releases of {name}"
    seen = {(commit, tag): when for commit, tag, when in vessel.journal.fact(fact) or []}
    offered: list[tuple[str, str | None]]
    if remote.tags:
        tags, commits = upstream.releases(dream, remote.tags), upstream.tagged(dream)
        offered = [(commits[tag], tag) for tag in reversed(tags) if tag in commits]
    else:  # every head that it has had, so that each ages by itself however many follow
        head, _ = upstream.newest(dream, remote.branch, None)
        commits_ahead = dream.git("rev-list", "--topo-order", head, f"^{base}", "--").out.split()
        offered = [(c, None) for c in commits_ahead or [head] if c == head or (c, None) in seen]
    found = [Release(*release, seen.get(release, time.time())) for release in offered]
    if seen.keys() != set(offered):
        vessel.journal.set_fact(fact, [(one.commit, one.tag, one.seen) for one in found])
    return found


def ripest(dream: Dream, base: str, offered: list[Release], min_age: float) -> Release | None:
    for release in offered:
        if release.commit == base or (release.tag and dream.contains(base, release.commit)):
            return None  # all that follows is older than what runs
        if not min_age or time.time() - release.seen >= min_age:
            return release
    return None
