"""Local: the operator's ordinary working copy, for git, jj or a bare editor."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from lychd_base import files
from lychd_base.errors import LychdError
from lychd_crypt import sorting, vcs
from lychd_crypt.dream import NOTHING, Dream

FILE_LIMIT = 512 << 20
UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


@dataclass(frozen=True)
class Local:
    folder: Path
    dream: Dream
    private: Sequence[str] = ()  # paths that must never be committed

    def create(self, base: str, head: str) -> None:
        self.folder.mkdir(parents=True)
        self._jj("git", "init", "--colocate")
        self._exclude(sorting.CACHES)
        self._receive(upstream=base, incoming=head)
        self._jj("new", head)
        self._forget("incoming")

    def _jj(self, *args: str, track: str = "none()") -> str:
        tracking = f"--config=snapshot.auto-track={json.dumps(track, ensure_ascii=False)}"
        return vcs.jj(self.folder, tracking, *args, state=self.dream.state)

    def _untracked(self, *options: str) -> list[str]:
        dot_git = self.folder / ".git"
        rules = ("--exclude-standard", f"--exclude-from={dot_git / 'info/exclude'}")
        listing = ("ls-files", "-z", "--others", *rules, *options)
        return vcs.names(self.dream.git_on(self.folder, dot_git / "index", *listing))

    def _exclude(self, patterns: Sequence[str]) -> None:
        path = self.folder / ".git/info/exclude"
        lines = path.read_text(errors="replace").splitlines() if path.exists() else []
        if not path.exists() or not set(patterns) <= set(lines):
            files.write(path, "".join(f"{line}\n" for line in dict.fromkeys([*lines, *patterns])))

    def _exclude_paths(self, paths: Sequence[str]) -> None:
        self._exclude(["/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in paths])

    def notice_edits(self) -> list[str]:
        """Let jj record the files as they are now. Returns the new files that were left out."""
        if not (self.folder / ".git").is_dir():
            raise LychdError(f"{self.folder} is missing, or no longer a git repository.")
        for sign in UNFINISHED:
            if (self.folder / ".git" / sign).exists():
                raise LychdError(
                    f"A git merge, rebase or cherry-pick is unfinished in {self.folder}.",
                    "Finish or abort it, and retry.",
                )
        self._exclude_paths(self.private)
        left_out = [*self.private]
        kinds = {name: sorting.sort_new(self.folder, name) for name in self._untracked()}
        for name, kind in kinds.items():
            if kind == "rebuildable":
                left_out.append(_cache_root(self.folder, name))
            elif kind != "code" or name.endswith("/"):  # with a slash: a repository of its own
                left_out.append(name)
            elif (self.folder / name).lstat().st_size > FILE_LIMIT:
                raise LychdError(
                    f"{self.folder / name} is over the limit of {FILE_LIMIT >> 20} MiB for a file.",
                    "Move it away, or list it under `persist` in the Codex.",
                )
        unwanted = "".join(f" ~ root:{_literal(name)}" for name in dict.fromkeys(left_out))
        self._jj("util", "snapshot", track=f"all(){unwanted}")
        return [name for name in left_out if kinds.get(name, "rebuildable") != "rebuildable"]

    def track(self, paths: Sequence[str]) -> None:
        """Commit these next time, even where git ignores them."""
        if paths:
            self._jj("file", "track", "--include-ignored", *(f"root:{_literal(p)}" for p in paths))

    def freeze(self, message: str = "Local edits") -> tuple[str, list[str]]:
        """Commit any edits and copy the result to the Dream. Also returns what was left out."""
        left_out = self.notice_edits()
        template = (
            'separate(" ", if(conflict, "conflict"), if(description, "described"), '
            'if(!empty || parents.len() > 1, "edited"), parents.first().commit_id())'
        )
        *state, frozen = self._jj("log", "--no-graph", "-r", "@", "-T", template).split()
        if "conflict" in state:
            paths = self._jj("log", "--no-graph", "-r", "@", "-T",
                             'conflicted_files.map(|f| f.path()).join(", ")')  # fmt: skip
            raise LychdError(
                f"{self.folder} has unresolved conflicts in {paths}.",
                "Edit the marked lines, and retry.",
            )
        if "edited" in state:
            self._jj(*(["new"] if "described" in state else ["commit", "-m", message]))
            frozen = self._jj("log", "--no-graph", "-r", "@-", "-T", "commit_id")
        self.dream.take(self.folder, frozen)
        return frozen, left_out

    def collisions(self, frozen: str, tip: str) -> list[str]:
        """Paths that the candidate adds, where Local has something that is in no commit."""
        gone = set(self.dream.changed(frozen, tip, "--diff-filter=D"))

        def taken(name: str) -> bool:
            path = self.folder / name
            if path.is_dir() and not path.is_symlink():
                return not {f"{name}/{inner}" for inner in files.tree_digests(path)} <= gone
            return path.exists() or path.is_symlink()

        return [name for name in self.dream.changed(frozen, tip, "--diff-filter=A") if taken(name)]

    def become(self, base: str, frozen: str, target: str, tip: str, aside: str = "") -> bool:
        """Replace `frozen` by `tip`, and put later edits on top. Safe to repeat.

        `aside` names a branch that keeps `frozen`. Returns whether later edits now conflict.
        """
        self.notice_edits()
        # What is ignored now stays so, whatever the new .gitignore says.
        ignored = [name.rstrip("/") for name in self._untracked("--ignored", "--directory")]
        kinds = {name: sorting.sort_found(self.folder, name, ignored=True) for name in ignored}
        self._exclude_paths([name for name, kind in kinds.items() if kind != "rebuildable"])
        self._receive(have=frozen, upstream=target, incoming=tip)
        if aside:
            self._jj("bookmark", "set", aside, "--allow-backwards", "-r", frozen)
        if self._any(f"{frozen} & ::@"):
            self._jj("rebase", "-s", f"roots(({frozen} | {tip})..@)", "-o", tip)
        elif not self._any(f"{tip} & ::@"):  # rewritten since it froze: the new history wins
            self._jj("rebase", "-s", f"roots(({base} | {target})..@)", "-o", target)
        self._forget("incoming")
        in_use = f"::(@ | bookmarks() | tags() | visible_heads() ~ {frozen})"
        self._jj("abandon", f"({base}..{frozen}) ~ {in_use}")
        return self._any("@ & conflicts()")

    def _any(self, revisions: str) -> bool:
        return bool(self._jj("log", "--no-graph", "-n1", "-r", revisions, "-T", "commit_id"))

    def _receive(self, have: str = NOTHING, **refs: str) -> None:
        """Copy commits in from the Dream by hand, since `git fetch` would obey Local's settings."""
        wanted = {name: commit for name, commit in refs.items() if commit != NOTHING}
        lines = [*wanted.values(), *([f"^{have}"] if have != NOTHING else [])]
        packs = self.folder / ".git/objects/pack"
        packs.mkdir(exist_ok=True)
        self.dream.git(
            "pack-objects", "-q", "--revs", "--non-empty", packs / "pack",
            stdin="".join(f"{line}\n" for line in lines),
        )  # fmt: skip
        for name, commit in wanted.items():
            files.write(self._ref(name), f"{commit}\n")

    def _forget(self, name: str) -> None:
        self._ref(name).unlink(missing_ok=True)

    def _ref(self, name: str) -> Path:
        return self.folder / ".git/refs/remotes/lychd" / name


def _literal(path: str) -> str:
    return '"' + path.rstrip("/").replace("\\", "\\\\").replace('"', '\\"') + '"'


def _cache_root(root: Path, name: str) -> str:
    """The topmost folder above a rebuildable file that is rebuildable as a whole."""
    above = (str(parent) for parent in reversed(PurePath(name).parents[:-1]))
    return next((p for p in above if sorting.sort_new(root, p) == "rebuildable"), name)
