"""Local: the operator's ordinary working copy, for git, jj or a bare editor."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

from lychd_base import files
from lychd_base.errors import LychdError
from lychd_crypt import limits, sorting, submodule_folders, unchanged, vcs
from lychd_crypt.dream import NOTHING, Dream


class _NewFiles(NamedTuple):
    names: list[str]
    tracking: str  # those that jj is to take, in its language
    left_out: list[str]  # as secrets or data


@dataclass(frozen=True)
class Local:
    folder: Path
    dream: Dream
    private: Sequence[str] = ()  # paths that must never be committed

    def create(self, base: str, head: str, branches: Mapping[str, str] | None = None) -> None:
        self.folder.mkdir(parents=True)
        self.jj("git", "init", "--colocate")
        self._exclude(sorting.CACHES)
        with self.receiving(base, [head, *(branches or {}).values()]):
            self.jj("new", head)
            for name, commit in (branches or {}).items():
                self.set_branch(name, commit)
        submodule_folders.make(self.folder, submodule_folders.of(self.dream, head))

    def jj(self, *args: str, track: str = "none()") -> str:
        tracking = f"--config=snapshot.auto-track={json.dumps(track, ensure_ascii=False)}"
        return vcs.jj(self.folder, tracking, *args, state=self.dream.state)

    def untracked(self, *options: str) -> list[str]:
        dot_git = self.folder / ".git"
        rules = ("--exclude-standard", f"--exclude-from={dot_git / 'info/exclude'}")
        listing = ("ls-files", "-z", "--others", *rules, *options)
        return vcs.names(self.dream.git_on(self.folder, dot_git / "index", *listing))

    def _exclude(self, patterns: Sequence[str]) -> None:
        path = self.folder / ".git/info/exclude"
        lines = path.read_text(errors="replace").splitlines() if path.exists() else []
        if not path.exists() or not set(patterns) <= set(lines):
            files.write(path, "".join(f"{line}\n" for line in dict.fromkeys([*lines, *patterns])))

    def exclude(self, paths: Sequence[str]) -> None:
        patterns = ("/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in paths)
        self._exclude([re.sub(r"[\r\n]", "?", pattern) for pattern in patterns])

    def notice_edits(self) -> list[str]:
        """Let jj record the files as they are now. Returns the new files that were left out."""
        new = self._sort_new_files()
        if not unchanged.Record(self.folder, self.dream, new).recall():
            self._look(new, "util", "snapshot")
        return new.left_out

    def _look(self, new: _NewFiles, *args: str) -> str:
        with _reading_every_file(self.folder):
            return self.jj(*args, track=new.tracking)

    def _sort_new_files(self) -> _NewFiles:
        if not (self.folder / ".git").is_dir():
            raise LychdError(f"{self.folder} is missing, or no longer a git repository.")
        vcs.require_finished(self.folder, self.folder / ".git")
        self.exclude(self.private)
        left_out = [*self.private]
        kinds = {name: sorting.sort_new(self.folder, name) for name in self.untracked()}
        for name, kind in kinds.items():
            if kind == "rebuildable":
                left_out.append(_cache_root(self.folder, name))
            elif kind != "code" or name.endswith("/"):  # with a slash: a repository of its own
                left_out.append(name)
            else:
                limits.require_committable(self.folder / name)
        unwanted = "".join(f" ~ root:{_literal(name)}" for name in dict.fromkeys(left_out))
        told = [name for name in left_out if kinds.get(name, "rebuildable") != "rebuildable"]
        return _NewFiles([*kinds], f"all(){unwanted}", told)

    def freeze(self, message: str = "Local edits", *, as_is: bool = False) -> tuple[str, list[str]]:
        """Commit any edits and copy the result to the Dream. Also returns what was left out.

        `as_is` accepts unresolved conflicts.
        """
        new = self._sort_new_files()
        record = unchanged.Record(self.folder, self.dream, new)
        if frozen := record.recall():
            return frozen, new.left_out
        began, branch = record.begin(), self._head()
        template = (
            'separate(" ", if(conflict, "conflict"), if(description, "described"), '
            'if(parents.first().conflict() && !conflict, "resolved"), '
            'if(!empty || parents.len() > 1, "edited"), parents.first().commit_id())'
        )
        *state, frozen = self._look(new, "log", "--no-graph", "-r", "@", "-T", template).split()
        if "conflict" in state and not as_is:
            raise LychdError(
                f"{self.folder} has unresolved conflicts in {', '.join(self._conflicts('@'))}.",
                "Edit the marked lines, and retry.",
            )
        if "edited" in state and self.private and not as_is:
            self._refuse_private_edits()
        branch = self._if_known(branch) if "edited" in state else ""
        if "resolved" in state:  # it belongs in the commit that had the conflict
            paths = [f"root:{_literal(path)}" for path in self._conflicts("first_parent(@)")]
            self.jj("squash", "-u", "--into", "latest(roots(conflicts() & ::@))", *paths)
        if "edited" in state:
            if "resolved" not in state or self.any("@ ~ empty()"):
                self.jj(*(["new"] if "described" in state else ["commit", "-m", message]))
            frozen = self.jj("log", "--no-graph", "-r", "first_parent(@)", "-T", "commit_id")
            self.return_to(branch)
        self.dream.take(self.folder, frozen)
        if {*state} <= {"described"}:
            record.keep(frozen, began)
        return frozen, new.left_out

    def glimpse(self) -> tuple[str, list[str]]:
        """As `freeze`, but edits stay uncommitted here."""
        new = self._sort_new_files()
        if not (found := unchanged.Record(self.folder, self.dream, new).recall()):
            revision = "coalesce(@ ~ empty(), first_parent(@))"
            found = self._look(new, "log", "--no-graph", "-r", revision, "-T", "commit_id")
            self.dream.take(self.folder, found)
        return found, new.left_out

    def _refuse_private_edits(self) -> None:
        paths = [f"root:{_literal(path)}" for path in self.private]
        if edited := self.jj("diff", "--name-only", *paths).splitlines():
            raise LychdError(
                f"{self.folder / edited[0]} was edited, but the Codex keeps that path private.",
                "The body uses the one in data/. Make the edit there, and undo it here.",
            )

    def _conflicts(self, revision: str) -> list[str]:
        return vcs.conflicted(self.jj("log", "--no-graph", "-r", revision, "-T", vcs.CONFLICTED))

    def collisions(self, frozen: str, tip: str) -> list[str]:
        """Paths that the candidate adds, where Local has something that is in no commit."""

        def taken(name: str) -> bool:
            path = self.folder / name
            if (path / ".git").exists() and name in submodule_folders.of(self.dream, tip):
                return False  # the operator has cloned it for the update
            if path.is_dir() and not path.is_symlink():
                gone = self.dream.changed(frozen, tip, "--diff-filter=D")
                return not {f"{name}/{inner}" for inner in files.tree_digests(path)} <= {*gone}
            return path.exists() or path.is_symlink()

        return [name for name in self.dream.changed(frozen, tip, "--diff-filter=A") if taken(name)]

    def any(self, revisions: str) -> bool:
        return bool(self.jj("log", "--no-graph", "-n1", "-r", revisions, "-T", "commit_id"))

    def branch(self) -> str:
        """The git branch that is checked out, if one is. jj leaves it whenever it moves."""
        return self._if_known(self._head())

    def _head(self) -> str:
        head = self.folder / ".git/HEAD"
        found = head.is_file() and re.fullmatch(r"ref: refs/heads/(\S+)\n", head.read_text())
        return found[1] if found else ""

    def _if_known(self, branch: str) -> str:
        return branch if branch and self.any(f"bookmarks(exact:{_literal(branch)})") else ""

    def set_branch(self, name: str, revision: str) -> None:
        self.jj("bookmark", "set", "--allow-backwards", "-r", revision, "--", _literal(name))

    def return_to(self, branch: str) -> None:
        """Bring a branch along and check it out again, as a commit or rebase in git would."""
        if branch:
            self.set_branch(branch, "first_parent(@)")
            files.write(self.folder / ".git/HEAD", f"ref: refs/heads/{branch}\n")

    @contextmanager
    def receiving(
        self, upstream: str, commits: Sequence[str], known: Sequence[str] = ()
    ) -> Iterator[None]:
        """Copy commits in from the Dream by hand, since `git fetch` would obey Local's settings."""
        refs = self.folder / ".git/refs/remotes/lychd"
        others = (commit for commit in commits if commit != upstream)
        passing = {refs / f"incoming-{n}": commit for n, commit in enumerate(others)}
        named = passing | {refs / "upstream": upstream}
        wanted = {ref: commit for ref, commit in named.items() if commit != NOTHING}
        lines = [*wanted.values(), *(f"^{commit}" for commit in known if commit != NOTHING)]
        packs = self.folder / ".git/objects/pack"
        packs.mkdir(exist_ok=True)
        listing = "".join(f"{line}\n" for line in lines)
        self.dream.git("pack-objects", "-q", "--revs", "--non-empty", packs / "pack", stdin=listing)
        for ref, commit in wanted.items():
            files.write(ref, f"{commit}\n")
        yield
        for ref in passing:
            ref.unlink(missing_ok=True)


@contextmanager
def _reading_every_file(folder: Path) -> Iterator[None]:
    """jj takes a file of the same size and time for unchanged, as `cp -p` or tar can leave one.

    It trusts no time later than that of its own record, so the record is dated back for a moment.
    """
    record = folder / ".jj/working_copy/tree_state"
    before = record.lstat()
    os.utime(record, (0, 0), follow_symlinks=False)
    yield
    if not record.lstat().st_mtime:  # nothing had changed; spare later commands the reading
        os.utime(record, ns=(before.st_atime_ns, before.st_mtime_ns), follow_symlinks=False)


def _literal(path: str) -> str:
    return '"' + path.rstrip("/").replace("\\", "\\\\").replace('"', '\\"') + '"'


def _cache_root(root: Path, name: str) -> str:
    """The topmost folder above a rebuildable file that is rebuildable as a whole."""
    above = (str(parent) for parent in reversed(PurePath(name).parents[:-1]))
    return next((p for p in above if sorting.sort_new(root, p) == "rebuildable"), name)
