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
    if not (entry := trees.entry(dream, repo.tip, path)) or not entry.is_file:
        return
    places = [path, *(one.moved_from for one in repairs if one.moved_from)]
    base, upstream, local = (
        next(filter(None, (trees.read(dream, commit, place) for place in places)), "")
        for commit in (repo.base, repo.target, repo.frozen)
    )
    result = trees.text(dream, entry.id)
    is_ruled = may_merge and not any(
        one.method.startswith((BY_MODEL, REMEMBERED)) for one in repairs
    )
    if is_ruled and not (whole := merge(base, upstream, local, path)).conflicts:
        if whole.text == result:
            return
        last = dream.git(
            "--literal-pathspecs", "rev-list", "-1", repo.tip, f"^{repo.target}", "--", path
        )
        files, rewriter = (
            {path: trees.Entry(entry.mode, trees.store(dream, whole.text))},
            Rewriter(dream, update.committer),
        )
        tip = rewriter.amend(repo.tip, last.out.strip(), files) if last.out else repo.tip
        if trees.read(dream, tip, path) != whole.text:  # no one local change can take it
            tip = rewriter.add(repo.tip, files, f"Merge {path} with upstream's again")
        candidate.move_to(update, name, tip)
        for one in repairs:
            one.dropped = []  # by now, only the whole counts
        update.cycle.repairs.append(Repair(
            repository=name, file=path, method="merged again, as a whole",
            problem="a later local change undid part of a resolution",
            diff=diff(result, whole.text), dropped=in_words(whole.dropped),
        ))  # fmt: skip
        return
    shown = {line.rpartition("  (")[0] for one in repairs for line in one.dropped}
    lost = in_words(dropped_lines(base, upstream, local, result))
    repairs[-1].dropped += [line for line in lost if line.rpartition("  (")[0] not in shown]
