"""Resolve the conflict in one file: by the rules, from memory, or else by asking."""

from collections.abc import Callable

from lychd.candidate import Update
from lychd.records import REMEMBERED, Repair
from lychd.smith import remembered
from lychd.smith.conflict import Conflict, Declined, in_words, is_lock, readings
from lychd.smith.merge import Dropped, dropped_lines, fault, merge
from lychd.smith.merge.records import Pieces
from lychd_crypt.dream import Change
from lychd_crypt.rewriting import Files

Ask = Callable[[Conflict, Pieces], tuple[str, str]]  # gives the whole file, and who wrote it


def of(
    update: Update, name: str, change: Change, path: str, ask: Ask | None
) -> tuple[Files, Repair]:
    """What to write into the change, and the record of it. Raises Declined."""
    left = []
    for conflict in readings(update, name, change, path):
        if is_lock(path):
            from lychd.smith.relock import relock

            text, evidence, dropped = relock(update, conflict)
            repair = conflict.repair(text, "locked again", evidence, dropped)
            return conflict.files(text), repair.model_copy(update={"diff": ""})  # pins say it
        merged = merge(*conflict.texts, conflict.path)
        if not merged.conflicts:
            moved = ["followed the moved file"] if conflict.left_behind else []
            method = ", ".join([*moved, *merged.methods]) or "merged by lines"
            return _done(conflict, merged.text, method, [], merged.dropped)
        left.append((conflict, merged))

    for conflict, merged in left:
        pieces, cycles = remembered.recall(update.vessel.journal, conflict, merged.pieces)
        evidence = [f"you made or approved this resolution in cycle {n}" for n in cycles]
        text = "".join(piece for piece in pieces if isinstance(piece, str))
        is_whole = all(isinstance(piece, str) for piece in pieces)
        if is_whole and not fault(*conflict.texts, text, conflict.path):
            return _done(conflict, text, REMEMBERED, evidence)
    if not ask:
        moved = [f" (it is now {conflict.path})"] if conflict.left_behind else []
        raise Declined("".join([merged.declined, *moved]))
    text, method = ask(conflict, merged.pieces if is_whole else pieces)
    return _done(conflict, text, method, [] if is_whole else evidence)


def _done(
    conflict: Conflict,
    text: str,
    method: str,
    evidence: list[str],
    lost: list[Dropped] | None = None,
) -> tuple[Files, Repair]:
    lost = dropped_lines(*conflict.texts, text) if lost is None else lost
    return conflict.files(text), conflict.repair(text, method, evidence, in_words(lost))
