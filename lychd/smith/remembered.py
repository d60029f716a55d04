"""Resolutions that the Magus made or approved. The journal's records are the memory."""

import re
from collections.abc import Iterator
from contextlib import suppress

from lychd.candidate import Update
from lychd.journal import Journal
from lychd.records import BY_HAND, Repair
from lychd.smith.conflict import Conflict, Declined, readings
from lychd.smith.merge import Hunk, merge
from lychd.smith.merge.records import Pieces
from lychd_base.files import digest
from lychd_crypt import trees
from lychd_crypt.dream import Change


def by_hand(update: Update, name: str, before: Change, after: Change) -> Iterator[Repair]:
    """What the Magus did about the conflicts of one change."""
    for path in sorted({*before.conflicts} - {*after.conflicts}):
        with suppress(Declined):
            conflict = [*readings(update, name, before, path)][-1]
            if (result := trees.read(conflict.dream, after.commit, conflict.path)) is not None:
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
        if whole := _carried(conflict, base, upstream, local, result):
            return [whole], [cycle]
        then = merge(base, upstream, local, repair.file).pieces
        if not any(_name(piece) in text for piece in then if isinstance(piece, Hunk)):
            continue
        if not (carried := merge(_outline(then), text, result, "outline")).conflicts:
            text = carried.text
            used.append(cycle)
    parts = re.split(f"({'|'.join(hunks)})", text)
    return [hunks.get(part, part) for part in parts], used


def _carried(conflict: Conflict, base: str, upstream: str, local: str, result: str) -> str | None:
    """The earlier result with what either side has changed since, if they began from the same."""
    now = conflict.texts
    if now[0] != base:
        return None
    first = merge(upstream, now[1], result, conflict.path)
    second = first if first.conflicts else merge(local, first.text, now[2], conflict.path)
    return None if second.conflicts else second.text


def _trusted(journal: Journal, repository: str) -> Iterator[tuple[int, Repair]]:
    """Newest first, so that a better resolution takes the place of an earlier one."""
    for cycle in journal.having("repairs"):
        for repair in cycle.repairs:
            is_vouched_for = cycle.consent or repair.method == BY_HAND
            if repair.repository == repository and repair.blobs and is_vouched_for:
                yield cycle.id, repair


def _name(hunk: Hunk) -> str:
    return f"hunk {digest(hunk.base, hunk.ours, hunk.theirs)}\n"


def _outline(pieces: Pieces) -> str:
    return "".join(_name(piece) if isinstance(piece, Hunk) else piece for piece in pieces)
