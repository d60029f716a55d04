"""Resolutions that the Magus made or approved. The journal's records are the memory."""

import re
from collections.abc import Iterator
from contextlib import suppress

from lychd.journal import Journal
from lychd.records import BY_HAND, Repair
from lychd.smith.conflict import Conflict, Declined, readings
from lychd.smith.merge import Hunk, merge
from lychd_base.files import digest
from lychd_crypt import trees
from lychd_crypt.dream import Change, Dream

Pieces = list[str | Hunk]


def by_hand(repository: str, dream: Dream, before: Change, after: Change) -> Iterator[Repair]:
    """What the Magus did about the conflicts of one change."""
    for path in sorted({*before.conflicts} - {*after.conflicts}):
        with suppress(Declined):
            conflict = [*readings(repository, dream, before, path)][-1]
            if (result := trees.read(dream, after.commit, conflict.path)) is not None:
                yield conflict.repair(result, BY_HAND, [], [])


def recall(journal: Journal, conflict: Conflict, pieces: Pieces) -> tuple[Pieces, list[int]]:
    """Resolve the hunks that were resolved before. Also returns the cycles that did so.

    Each hunk is stood in for by one line that names it. An earlier resolution is then an edit of
    that line, which an ordinary merge carries over to today's file.
    """
    hunks = {_name(piece): piece for piece in pieces if isinstance(piece, Hunk)}
    text, used = _outline(pieces), []
    for cycle, repair in _trusted(journal, conflict.repository):
        if repair.file != conflict.path:
            continue
        base, upstream, local, result = (trees.text(conflict.dream, blob) for blob in repair.blobs)
        then = merge(base, upstream, local, repair.file).pieces
        if not any(_name(piece) in text for piece in then if isinstance(piece, Hunk)):
            continue
        if not (carried := merge(_outline(then), text, result, "outline")).conflicts:
            text = carried.text
            used.append(cycle)
    parts = re.split(f"({'|'.join(hunks)})", text)
    return [hunks.get(part, part) for part in parts], used


def _trusted(journal: Journal, repository: str) -> Iterator[tuple[int, Repair]]:
    """Newest first. Denying a candidate forgets the resolutions in it."""
    seen = set()
    for cycle in journal.cycles():
        for repair in cycle.repairs:
            if repair.repository != repository or not repair.blobs or repair.blobs[-1] in seen:
                continue
            if cycle.state == "denied":
                seen.add(repair.blobs[-1])
            elif cycle.consent or repair.method == BY_HAND:
                seen.add(repair.blobs[-1])
                yield cycle.id, repair


def _name(hunk: Hunk) -> str:
    return f"hunk {digest(hunk.base, hunk.ours, hunk.theirs)}\n"


def _outline(pieces: Pieces) -> str:
    return "".join(_name(piece) if isinstance(piece, Hunk) else piece for piece in pieces)
