"""Keep conflicts that were settled long ago, or that cancel out, from stopping an update."""

import os
import tempfile
from pathlib import Path

from lychd_crypt import contents, trees, vcs
from lychd_crypt.dream import NOTHING, Dream
from lychd_crypt.rewriting import Rewriter
from lychd_crypt.trees import Entry

_TIP = "bookmarks(exact:lychd-tip)"


def straighten(dream: Dream, head: str, base: str, final: str) -> str:
    """The commits that `head` has over `base`, in one line on `base`, ending in `final`'s files.

    A file that a commit no longer applies to is given, there, the content that it has in the end.
    """
    rewriter, tip = Rewriter(dream, "LychD"), base
    net = trees.differences(dream, base, final)
    unsettled = {path: old for path, (old, _) in net.items()}
    order = ("rev-list", "--reverse", "--date-order", "--no-merges", "--parents")
    for line in dream.git(*order, head, f"^{base}").out.splitlines():
        commit, *parents = line.split()
        files: dict[str, Entry | None] = {}
        # A first commit, as of a tarball, is no change of the operator's.
        changes = trees.differences(dream, parents[0], commit) if parents else {}
        for path in changes.keys() & unsettled.keys():
            (old, new), now = changes[path], unsettled[path]
            if now in (old, new):
                result = unsettled[path] = new
            elif both := merged(dream, old, now, new):
                result = unsettled[path] = both
            else:
                result = net[path][1]
                del unsettled[path]
            if result != now:
                files[path] = result
        if files:
            tip = rewriter.add_like(tip, files, commit)
    rest = {path: new for path, (_, new) in trees.differences(dream, tip, final).items()}
    return rewriter.add(tip, rest, "Other changes made before adoption") if rest else tip


def merged(dream: Dream, old: Entry | None, now: Entry | None, new: Entry | None) -> Entry | None:
    """`now` with the change from `old` to `new`; None if they conflict."""
    if not (old and now and new and old.is_file and now.is_file and new.is_file):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("now", "old", "new")]
        for path, text in zip(paths, trees.texts(dream, [now.id, old.id, new.id]), strict=True):
            path.write_bytes(os.fsencode(text))
        done = vcs.git("merge-file", "-p", *paths, check=False)
    mode = now.mode if old.mode == new.mode else new.mode
    return None if done.code else Entry(mode, trees.store(dream, done.out))


def replay(dream: Dream, base: str, frozen: str, target: str, committer: str) -> str:
    """Rebase, and leave only those conflicts that the last commit still has.

    A change that was reverted, or that upstream took squashed with the next, conflicts on the way.
    """
    tip = dream.rebase(base, frozen, target, committer)
    if tip in (frozen, target):
        return tip
    changes = dream.changes(tip, target)
    if changes and (newer := _newer_submodules(dream, frozen, target, changes[-1].conflicts)):
        tip = Rewriter(dream, committer).amend(tip, tip, newer)
        changes = dream.changes(tip, target)
    last = {path: n for n, change in enumerate(changes) for path in change.conflicts}
    healed = {path: changes[n + 1] for path, n in last.items() if n + 1 < len(changes)}
    if not healed:
        return tip
    original = {change.id: change.commit for change in dream.changes(frozen, base)}
    dream.mark_tip(tip)
    stay = _empty(dream, target)
    for path, end in healed.items():  # only commits that upstream has taken over are dropped
        start = next(n for n, change in enumerate(changes) if path in change.conflicts)
        first = changes[start]
        did_something = _differs(dream, path, *(original.get(c.id, c.commit) for c in (first, end)))
        if not did_something or _differs(dream, path, first.commit, end.commit):
            stay |= {change.id for change in changes[start : last[path] + 2]}
    for change in changes:
        for source in {healed[path].commit for path in change.conflicts if path in healed}:
            paths = [p for p in change.conflicts if p in healed and healed[p].commit == source]
            into = f"change_id({change.id}) & ::{_TIP}"
            restore = ("restore", "--restore-descendants", "--from", source, "--into", into)
            dream.jj(*restore, "--", *map(trees.fileset, paths), committer=committer)
    if emptied := [f"change_id({one})" for one in _empty(dream, target) - stay]:
        doomed = f"({' | '.join(emptied)}) & ::{_TIP}"
        dream.jj("abandon", "--retain-bookmarks", doomed, committer=committer)
    return dream.tip()


def _differs(dream: Dream, path: str, first: str, last: str) -> bool:
    """Whether a run of commits, as a whole, changes a file."""
    parent = dream.git("rev-parse", "-q", "--verify", f"{first}^", check=False).out.strip()
    return trees.entry(dream, parent or NOTHING, path) != trees.entry(dream, last, path)


def _empty(dream: Dream, target: str) -> set[str]:
    revisions = f"({target}..{_TIP}) & empty() ~ merges()"
    return set(dream.jj("log", "--no-graph", "-r", revisions, "-T", 'change_id ++ "\\n"').split())


def _newer_submodules(dream: Dream, frozen: str, target: str, paths: list[str]) -> dict[str, Entry]:
    """Where both sides moved a submodule, the commit that includes the other, as git takes it."""
    newer = {}
    for path in paths:
        ours, theirs = (trees.entry(dream, commit, path) for commit in (frozen, target))
        if ours and theirs and ours.mode == theirs.mode == contents.SUBMODULE:
            for one, other in ((ours, theirs), (theirs, ours)):
                if dream.contains(one.id, other.id):
                    newer[path] = one
    return newer
