"""Change the files of commits in the Dream. Nothing is checked out, so no link is ever followed."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lychd_crypt import vcs
from lychd_crypt.dream import NOTHING, Dream
from lychd_crypt.trees import Entry, fileset

Files = Mapping[str, Entry | None]  # None deletes


@dataclass(frozen=True)
class Rewriter:
    """Each method returns the new tip."""

    dream: Dream
    committer: str

    def add(self, tip: str, files: Files, message: str) -> str:
        """A new commit on top."""
        return self._add(tip, files, message, {})

    def add_like(self, tip: str, files: Files, original: str) -> str:
        """With the author, date and message of another commit."""
        shown = self.dream.git("log", "-1", "--date=raw", "--format=%an%n%ae%n%ad%n%B", original)
        name, email, date, message = shown.out.split("\n", 3)
        author = {"NAME": name or "unknown", "EMAIL": email, "DATE": f"@{date}" if date else ""}
        return self._add(tip, files, message.removesuffix("\n"), author)

    def _add(self, tip: str, files: Files, message: str, author: dict[str, str]) -> str:
        parents = [] if tip == NOTHING else ["-p", tip]
        listing = "".join(
            f"{found.mode} {found.id}\t{path}\0" if found else f"0 {NOTHING}\t{path}\0"
            for path, found in sorted(files.items(), key=lambda item: item[1] is not None)
        )
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            for role, name in (("AUTHOR", "LychD"), ("COMMITTER", self.committer)):
                env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": vcs.EMAIL}
            env |= {f"GIT_AUTHOR_{key}": value for key, value in author.items()}

            def git(*args: str, stdin: str = "") -> str:
                where = f"--git-dir={self.dream.git_dir}"
                return vcs.git(where, *args, env=env, stdin=stdin).out.strip()

            git("read-tree", tip if parents else "--empty")
            git("update-index", "-z", "--index-info", stdin=listing)
            message = message.encode(errors="replace").decode().replace("\0", "")
            return git("commit-tree", git("write-tree"), *parents, stdin=message)

    def amend(self, tip: str, commit: str, files: Files) -> str:
        """Put the files in `commit`. jj rebases what follows it."""
        source = self.add(NOTHING, files, "")
        self._follow(tip, source)
        chosen = map(fileset, files)
        self.dream.jj(
            "restore", "--from", source, "--into", commit, "--", *chosen, committer=self.committer
        )
        return self.dream.tip()

    def absorb(self, tip: str, target: str, files: Files, message: str) -> str:
        """Put each edit in the commit after `target` that wrote its line; the rest goes on top."""
        on_top = self.add(tip, files, message)
        self._follow(on_top, target)
        into = f"{target}..{tip}"
        self.dream.jj("absorb", "--from", on_top, "--into", into, committer=self.committer)
        absorbed = self.dream.tip()
        if any(change.conflicts for change in self.dream.changes(absorbed, target)):
            return on_top  # a later commit wrote the neighbouring line
        parent = self.dream.git("rev-parse", f"{absorbed}^").out.strip()
        return absorbed if self.dream.changed(parent, absorbed) else parent

    def _follow(self, tip: str, other: str) -> None:
        self.dream.show_to_jj(tip, other)
        self.dream.mark_tip(tip)
