"""Resolve conflicts in the local commits that have them, oldest first.

Most updates have none, so the merge is imported only once it is needed.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lychd import candidate
from lychd.candidate import Update
from lychd.smith import folders
from lychd_crypt import resolving
from lychd_crypt.rewriting import Files, Rewriter

if TYPE_CHECKING:
    from lychd.smith.resolution import Ask


@dataclass
class Resolver:
    update: Update
    name: str
    ask: "Ask | None" = None  # for what the rules leave

    def run(self) -> list[str]:
        """Bring the local changes in line with upstream. Returns why conflicts are left."""
        while not (reasons := self._conflicts()):
            if not folders.follow(self.update, self.name):
                if self.update.cycle.repairs:
                    from lychd.smith import net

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
        from lychd.smith import resolution
        from lychd.smith.conflict import Declined, is_lock

        self.update.tell(f"resolving conflicts in {self.name}")
        tip, reasons = repo.tip, {}
        while change := resolving.first_conflict(dream, tip, repo.target):
            files: Files = {}
            # A lock file waits until what it locks is settled.
            for path in [p for p in change.conflicts if not is_lock(p)] or change.conflicts:
                if path in reasons:
                    continue
                try:
                    written, repair = resolution.of(self.update, self.name, change, path, self.ask)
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
