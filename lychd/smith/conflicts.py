"""Resolve conflicts in the local commits that have them, oldest first."""

from collections.abc import Callable
from dataclasses import dataclass

from lychd import candidate
from lychd.candidate import Update
from lychd.records import REMEMBERED, Repair
from lychd.smith import folders, net, remembered
from lychd.smith.conflict import Conflict, Declined, in_words, is_lock, readings
from lychd.smith.merge import Dropped, dropped_lines, fault, merge
from lychd.smith.merge.records import Pieces
from lychd_crypt import resolving
from lychd_crypt.dream import Change
from lychd_crypt.rewriting import Files, Rewriter

Ask = Callable[[Conflict, Pieces], tuple[str, str]]  # gives the whole file, and who wrote it


@dataclass
class Resolver:
    update: Update
    name: str
    ask: Ask | None = None  # for what the rules leave

    def run(self) -> list[str]:
        """Bring the local changes in line with upstream. Returns why conflicts are left."""
        while not (reasons := self._conflicts()):
            if not folders.follow(self.update, self.name):
                net.square(self.update, self.name)
                break
        return reasons

    def _conflicts(self) -> list[str]:
        """Go as far as the first change that keeps a conflict."""
        repo, dream = (
            self.update.cycle.repositories[self.name],
            self.update.vessel.home.dream(self.name),
        )
        if not any(change.conflicts for change in repo.changes):
            return []
        self.update.tell(f"resolving conflicts in {self.name}")
        tip, reasons = repo.tip, {}
        while change := resolving.first_conflict(dream, tip, repo.target):
            files: Files = {}
            # A lock file waits until what it locks is settled.
            for path in [p for p in change.conflicts if not is_lock(p)] or change.conflicts:
                if path in reasons:
                    continue
                try:
                    written, repair = self._resolve(change, path)
                    if files.keys() & written.keys():
                        raise Declined("two files would move to the same place")
                except Declined as why:
                    reasons[path] = f"{self.name}/{path}: {why}"
                else:
                    files = {**files, **written}
                    self.update.cycle.repairs.append(repair)
            if not files:
                break
            tip = Rewriter(dream, self.update.committer).amend(tip, change.commit, files)
        if tip != repo.tip:
            candidate.move_to(self.update, self.name, tip)
        return [*reasons.values()]

    def _resolve(self, change: Change, path: str) -> tuple[Files, Repair]:
        left = []
        for conflict in readings(self.update, self.name, change, path):
            if is_lock(path):
                from lychd.smith.relock import relock

                text, evidence, dropped = relock(self.update, conflict)
                repair = conflict.repair(text, "locked again", evidence, dropped)
                return conflict.files(text), repair.model_copy(update={"diff": ""})  # pins say it
            merged = merge(*conflict.texts, conflict.path)
            if not merged.conflicts:
                moved = ["followed the moved file"] if conflict.left_behind else []
                method = ", ".join([*moved, *merged.methods]) or "merged by lines"
                return _done(conflict, merged.text, method, [], merged.dropped)
            left.append((conflict, merged))

        for conflict, merged in left:
            pieces, cycles = remembered.recall(self.update.vessel.journal, conflict, merged.pieces)
            evidence = [f"you made or approved this resolution in cycle {n}" for n in cycles]
            text = "".join(piece for piece in pieces if isinstance(piece, str))
            is_whole = all(isinstance(piece, str) for piece in pieces)
            if is_whole and not fault(*conflict.texts, text, conflict.path):
                return _done(conflict, text, REMEMBERED, evidence)
        if not self.ask:
            moved = [f" (it is now {conflict.path})"] if conflict.left_behind else []
            raise Declined("".join([merged.declined, *moved]))
        text, method = self.ask(conflict, merged.pieces if is_whole else pieces)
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
