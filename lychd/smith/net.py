"""Check each repaired file as a whole: all the local changes together, against upstream's.

A later change can take back what an earlier resolution relied on. Local adds the line that
upstream adds too, and reverts that: change by change, upstream's line would go with it.
"""

from lychd import candidate
from lychd.candidate import Update
from lychd.records import BY_HAND, BY_MODEL, REMEMBERED, Repair
from lychd.smith.conflict import diff, in_words, is_lock
from lychd.smith.merge import dropped_lines, merge
from lychd_crypt import trees
from lychd_crypt.rewriting import Rewriter


def square(update: Update, name: str) -> None:
    repairs = [one for one in update.cycle.repairs if one.repository == name and one.blobs]
    is_by_hand = any(one.method == BY_HAND for one in repairs)  # then any line may be the Magus's
    for path in dict.fromkeys(one.file for one in repairs if not is_lock(one.file)):
        _square(update, [one for one in repairs if one.file == path], may_merge=not is_by_hand)


def _square(update: Update, repairs: list[Repair], *, may_merge: bool) -> None:
    name, path = repairs[0].repository, repairs[0].file
    repo, dream = update.cycle.repositories[name], update.vessel.home.dream(name)
    places = [path, *(one.moved_from for one in repairs if one.moved_from)]

    def find(commit: str) -> str | None:
        texts = (trees.read(dream, commit, place) for place in places)
        return next((text for text in texts if text is not None), None)

    base, upstream, local = find(repo.base) or "", find(repo.target), find(repo.frozen)
    result = trees.read(dream, repo.tip, path)
    if upstream is None or local is None or result is None:
        return  # it has moved more than once, or is gone: there is no whole to compare
    is_ruled = not any(one.method.startswith((BY_MODEL, REMEMBERED)) for one in repairs)
    if not (may_merge and is_ruled) or (whole := merge(base, upstream, local, path)).conflicts:
        shown = {line.rpartition("  (")[0] for one in repairs for line in one.dropped}
        lost = in_words(dropped_lines(base, upstream, local, result))
        repairs[-1].dropped += [line for line in lost if line.rpartition("  (")[0] not in shown]
    elif whole.text != result:
        _put(update, name, path, whole.text)
        for one in repairs:
            one.dropped = []  # by now, only the whole counts
        update.cycle.repairs.append(Repair(
            repository=name, file=path, method="merged again, as a whole",
            problem="a later local change undid part of a resolution",
            diff=diff(result, whole.text), dropped=in_words(whole.dropped),
        ))  # fmt: skip


def _put(update: Update, name: str, path: str, text: str) -> None:
    """In the last local change to the file or, where no one change can take it, on top."""
    repo, dream = update.cycle.repositories[name], update.vessel.home.dream(name)
    entry, rewriter = trees.entry(dream, repo.tip, path), Rewriter(dream, update.committer)
    assert entry
    files = {path: trees.Entry(entry.mode, trees.store(dream, text))}
    own = (repo.tip, f"^{repo.target}", "--", path)
    last = dream.git("--literal-pathspecs", "rev-list", "-1", *own).out.strip()
    tip = rewriter.amend(repo.tip, last, files) if last else repo.tip
    if trees.read(dream, tip, path) != text:
        tip = rewriter.add(repo.tip, files, f"Merge {path} with upstream's again")
    candidate.move_to(update, name, tip)
