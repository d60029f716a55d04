"""Read somebody's checkout, or plain folder, without changing a byte of it."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from lychd_base import files
from lychd_base.errors import LychdError
from lychd_crypt import sorting, upstream, vcs
from lychd_crypt.dream import NOTHING, Dream
from lychd_crypt.local import Local
from lychd_crypt.sorting import Kind


@dataclass(frozen=True)
class Checkout:
    folder: Path

    def _ask(self, *args: str) -> str:
        """Only for questions that make git run nothing which the checkout configures."""
        return vcs.git("-C", self.folder, *args, check=False).out.strip()

    def is_repository(self) -> bool:
        return (self.folder / ".git").exists()

    def head(self) -> str:
        if not self.is_repository():
            return NOTHING
        vcs.require_finished(self.folder, Path(self._ask("rev-parse", "--absolute-git-dir")))
        if self._ask("config", "--bool", "core.sparseCheckout") == "true":
            raise LychdError(
                f"{self.folder} is a sparse checkout: its absent files would count as deleted.",
                "Run `git sparse-checkout disable` there, and retry.",
            )
        return self._ask("rev-parse", "-q", "--verify", "HEAD") or NOTHING

    def has_commits(self) -> bool:
        return self.head() != NOTHING

    def branch(self) -> str:
        return self._ask("symbolic-ref", "-q", "--short", "HEAD")

    def remotes(self) -> list[str]:
        return self._ask("remote").split() if self.is_repository() else []

    def follows(self) -> dict[str, str]:
        """The [upstream] table that fits this checkout; empty if it has no remote."""
        if not (remotes := self.remotes()):
            return {}
        branch = self.branch()
        tracked = self._ask("config", f"branch.{branch}.remote")
        remote = next(name for name in (tracked, "upstream", "origin", *remotes) if name in remotes)
        url = self._ask("config", f"remote.{remote}.url")
        if (self.folder / url).exists():
            url = str((self.folder / url).resolve())
        if remote == tracked and (merge := self._ask("config", f"branch.{branch}.merge")):
            return {"url": url, "branch": merge.removeprefix("refs/heads/")}
        tag = "" if branch else self._ask("describe", "--tags", "--abbrev=0")
        if upstream.version_of(tag):
            return {"url": url, "tags": re.sub(r"\d.*", "", tag) + "[0-9]*"}
        return {"url": url}

    def stashes(self) -> int:
        return int(self._ask("rev-list", "--walk-reflogs", "--count", "refs/stash") or 0)

    def base(self, dream: Dream, head: str, url: str, branch: str | None, tags: str | None) -> str:
        """The newest commit of this checkout that came from upstream."""
        theirs = [f"refs/tags/{tag}" for tag in upstream.releases(dream, tags)] if tags else []
        if branch:
            theirs.append(upstream.branch_head(dream, branch))
            # What it last fetched was upstream's too, even if upstream has since disowned it.
            seen = self._ask("rev-parse", "-q", "--verify", "@{upstream}")
            if self.follows() == {"url": url, "branch": branch} and seen and dream.has(seen):
                theirs.append(seen)
        if base := dream.git("merge-base", head, *theirs, check=False).out.strip():
            return base
        raise LychdError(
            f"{self.folder} shares no history with the upstream {upstream.shown(url)}.",
            "Name the right `url` under [upstream] in a Codex, and pass it with --codex.",
        )

    def sort(self, dream: Dream, head: str, private: Sequence[str]) -> dict[str, Kind]:
        """Sort every path that differs from `head`. Those in `private` are not looked at."""
        modes = self._ask("config", "--bool", "core.fileMode") or "true"
        settings = ("-c", f"core.fileMode={modes}", "--literal-pathspecs")
        with tempfile.TemporaryDirectory() as scratch:
            # A fresh index also shows the edits that `assume-unchanged` hides from git.
            def git(*args: str) -> list[str]:
                index = Path(scratch, "index")
                return dream.git_on(self.folder, index, *settings, *args).out.split("\0")

            def others(*options: str) -> list[str]:
                listing = git("ls-files", "-z", "--others", *options)[:-1]
                return [name.rstrip("/") for name in listing]

            git("read-tree", "--empty" if head == NOTHING else head)
            rules = ["--exclude-standard"]
            if (own_rules := self.folder / ".git/info/exclude").is_file():
                rules.append(f"--exclude-from={own_rules}")
            ignored = set(others(*rules, "--ignored", "--directory"))
            found = {*ignored, *others(*rules, "--directory"), *others(*rules)}
            kinds = self._sort_placeholders(git("ls-files", "-z")[:-1], found, private)
            for name in sorted(found):
                above = [str(parent) for parent in PurePath(name).parents]
                if {name, *above} & set(private) or any(
                    kinds.get(p, "code") != "code" for p in above
                ):
                    continue
                kinds[name] = sorting.sort_found(self.folder, name, ignored=name in ignored)
                if kinds[name] == "code" and _is_folder(self.folder / name):
                    if (self.folder / name / ".git").exists():
                        kinds[name] = "data"  # a repository of its own cannot join this one
                        continue
                    del kinds[name]  # its files are listed one by one, unless git ignores it
                    if name in ignored:
                        inside = files.tree_digests(self.folder / name)
                        paths = (f"{name}/{inner}" for inner in inside)
                        kinds |= {p: sorting.sort_new(self.folder, p) for p in paths}
            for line in git("diff", "--numstat", "--no-renames", "-z")[:-1]:
                name = line.split("\t", 2)[2]
                if not any(PurePath(name).is_relative_to(path) for path in private):
                    kinds[name] = self._sort_edit(name, git("diff", "-U0", "--", name)[0])
        return kinds

    def _sort_placeholders(
        self, tracked: list[str], found: Collection[str], private: Sequence[str]
    ) -> dict[str, Kind]:
        """Folders that git knows only by a `.gitkeep` hold data as a whole, future files too."""
        held = {PurePath(name).parent for name in tracked if sorting.is_placeholder(name)}
        real = (PurePath(name) for name in tracked if not sorting.is_placeholder(name))
        held -= {PurePath(), *map(PurePath, private), *(p for name in real for p in name.parents)}
        filled = {parent for name in found for parent in PurePath(name).parents}
        kinds = {
            str(folder): sorting.sort_found(self.folder, str(folder), ignored=True)
            for folder in sorted(held)
            if folder in filled or sorting.awaits_data(self.folder / folder)
        }
        return {name: kind for name, kind in kinds.items() if kind in ("data", "secret")}

    def _sort_edit(self, name: str, diff: str) -> Kind:
        added = "\n".join(line for line in diff.split("\n")[4:] if line.startswith("+"))
        kind = (
            sorting.sort_new(self.folder, name) if os.path.lexists(self.folder / name) else "code"
        )
        if kind == "secret" and not sorting.looks_secret(os.fsencode(added), name):
            return "secret" if name.endswith(".env") else "code"
        if kind == "secret" and name.endswith(".py"):  # it can be neither committed nor left out
            raise LychdError(
                f"An uncommitted edit of {self.folder / name} seems to add a secret to the code.",
                "Have it read a variable, and name that under [body.secrets]; or list the file "
                "under `persist`; or, if it is no secret, commit it. Then retry.",
            )
        return "code" if kind == "rebuildable" else kind

    def copy_code(self, kinds: dict[str, Kind], local: Local) -> None:
        """Repeat this checkout's uncommitted edits in Local."""
        code = [name for name, kind in kinds.items() if kind == "code"]
        present = [n for n in code if os.path.lexists(self.folder / n)]
        present = [name for name in present if not _is_folder(self.folder / name)]
        for name in sorted(code):
            if not (local.folder / name).parent.is_file():
                files.remove(local.folder / name)
        for name in present:
            (local.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.folder / name, local.folder / name, follow_symlinks=False)
        local.track(present)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
