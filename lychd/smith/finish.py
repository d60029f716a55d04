"""What comes between the last resolution and the build, whoever made the resolutions."""

from collections.abc import Iterator

from lychd import candidate
from lychd.candidate import Update
from lychd.smith import heads
from lychd_base.errors import Unfit
from lychd_crypt import trees


def finish(update: Update, name: str) -> None:
    repo = update.cycle.repositories[name]
    candidate.require_clean(update, name)
    if marked := [*_still_marked(update, name)]:
        raise Unfit(f"Conflict markers are left in {', '.join(marked)} of {name}.")
    # Even with no conflict: Local can gain a head while the update that brings the other waits.
    if repo.tip != repo.running and update.codex.smith.attempts:
        heads.join(update, name)


def _still_marked(update: Update, name: str) -> Iterator[str]:
    """In a file that had a conflict, even an inner marker left on its own counts."""
    repo, dream = update.cycle.repositories[name], update.vessel.home.dream(name)
    resolved = [one for one in update.cycle.repairs if one.repository == name and one.blobs]
    for path, moved_from in sorted({one.file: one.moved_from for one in resolved}.items()):
        from lychd.smith.merge.guard import adds_markers  # most cycles do without the merge

        upstream, local, result = (
            trees.read(dream, commit, path) or trees.read(dream, commit, moved_from or path) or ""
            for commit in (repo.target, repo.frozen, repo.tip)
        )
        if adds_markers(upstream, local, result, path):
            yield path
