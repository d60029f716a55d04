"""Ask about somebody's checkout, or plain folder, without changing a byte of it."""

import os
import pwd
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lychd_base.errors import LychdError
from lychd_base.programs import Result
from lychd_crypt import following, vcs
from lychd_crypt.dream import NOTHING, Dream


@dataclass(frozen=True)
class Checkout:
    folder: Path

    def _git(self, *args: str, home: Path | None = None) -> Result:
        """Only for questions that make git run nothing which the checkout configures."""
        env = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
        env |= {"HOME": str(home)} if home else {}
        where = (f"--git-dir={self.folder / '.git'}", f"--work-tree={self.folder}")
        return vcs.git(*where, *args, cwd=self.folder, env=env, check=False, as_operator=bool(home))

    def ask(self, *args: str) -> str:
        return self._git(*args).out.strip() if self.is_repository() else ""

    def setting(self, *query: str) -> str:
        """As the checkout's owner has it, whose settings for every repository count too."""
        return self._git("config", *query, home=self._owners_home()).out.strip()

    def _owners_home(self) -> Path:
        if (owner := self.folder.stat().st_uid) != os.geteuid():
            with suppress(KeyError):
                return Path(pwd.getpwuid(owner).pw_dir)
        return Path.home()

    def ignore_files(self) -> list[Path]:
        """Those beside `.gitignore`, the weakest first."""
        settings = os.environ.get("XDG_CONFIG_HOME") or self._owners_home() / ".config"
        general = self.setting("--path", "core.excludesFile") or Path(settings, "git/ignore")
        paths = (self.folder / general, self.git_path("info/exclude"))
        return [path for path in paths if os.path.isfile(path)]

    def git_path(self, name: str) -> Path:
        return self.folder / (self.ask("rev-parse", "--git-path", name) or f".git/{name}")

    def is_repository(self) -> bool:
        return (self.folder / ".git").exists()

    def top(self) -> Path | None:
        """The checkout of which this folder is only a part, if there is one."""
        above = next((p for p in self.folder.parents if Checkout(p).is_repository()), None)
        if self.is_repository() or not above:
            return None
        inside = f"HEAD:{self.folder.relative_to(above)}"
        return above if Checkout(above).ask("rev-parse", "-q", "--verify", inside) else None

    def head(self) -> str:
        """The commit that is checked out. Refuses a state in which the files are not settled."""
        if not self.is_repository():
            return NOTHING
        found = self._git("rev-parse", "--show-object-format", "--absolute-git-dir")
        kind, _, dot_git = found.out.strip().partition("\n")
        if found.code or kind != "sha1":
            raise LychdError(
                f"LychD cannot read the repository in {self.folder}: {found.err or kind}.",
                "Repair it; or adopt a copy that has no `.git`, and give upstream's URL.",
            )
        vcs.require_finished(self.folder, Path(dot_git))
        if unmerged := self._listed("--unmerged"):
            name = unmerged[0].partition("\t")[2]
            raise LychdError(
                f"{self.folder / name} has a conflict that git does not know as resolved.",
                "Edit the marked lines, `git add` the file, and retry.",
            )
        return self.ask("rev-parse", "-q", "--verify", "HEAD") or NOTHING

    def has_commits(self) -> bool:
        return self.head() != NOTHING

    def branch(self) -> str:
        return self.ask("symbolic-ref", "-q", "HEAD").removeprefix("refs/heads/")

    def remotes(self) -> list[str]:
        return self.ask("remote").split()

    def url(self, remote: str = "") -> str:
        """By default, of the remote that updates come from: beside a fork, that is `upstream`."""
        remotes = self.remotes()
        order = [remote] if remote else ["upstream", self._tracking("remote"), "origin", *remotes]
        if not (chosen := next((name for name in order if name in remotes), "")):
            return ""
        url = self.ask("remote", "get-url", "--", chosen)
        return str((self.folder / url).resolve()) if os.path.exists(self.folder / url) else url

    def tracked(self) -> tuple[str, str]:
        """The URL and the branch that `git pull` would take; empty if there is none."""
        remote, branch = self._tracking("remote"), self._tracking("merge")
        return remote and self.url(remote), branch.removeprefix("refs/heads/")

    def _tracking(self, key: str) -> str:
        return self.ask("config", f"branch.{self.branch()}.{key}")

    def follows(self, url: str = "") -> dict[str, str]:
        """The [upstream] table that fits this checkout; empty if it has no remote."""
        url = url or self.url()
        return {"url": url, **following.choose(self, url)} if url else {}

    def left_out_by_sparseness(self) -> set[str]:
        if self.ask("config", "--bool", "core.sparseCheckout") != "true":
            return set()
        return {line[2:].rstrip("/") for line in self._listed("-t") if line[0] == "S"}

    def _listed(self, option: str) -> list[str]:
        """git would write to the repository if it had to expand a sparse index."""
        is_sparse = self.ask("config", "--bool", "index.sparse") == "true"
        return vcs.names(self._git("ls-files", "-z", option, *["--sparse"] * is_sparse))

    def staged(self, head: str) -> dict[str, str]:
        """The blobs that were added to the index and not committed, by path."""
        if head == NOTHING:
            return {}
        listing = ("diff", "--cached", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=AM")
        fields = vcs.names(self._git(*listing, "-z", "--ignore-submodules", head, "--"))
        return {path: row.split()[3] for row, path in zip(fields[::2], fields[1::2], strict=True)}

    def copy_history(self, dream: Dream, commit: str) -> bool:
        """False if a part is in neither. Only object files are read, so nothing is fetched."""
        if dream.has(commit):
            return True
        objects = str(self.git_path("objects")).replace("\\", "\\\\").replace('"', '\\"')
        known = "".join(f"^{one}\n" for one in dream.git("rev-parse", "--all").out.split())
        pack = ("pack-objects", "-q", "--revs", dream.git_dir / "objects/pack/pack")
        env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{objects}"'}
        where, wanted = f"--git-dir={dream.git_dir}", f"{commit}\n{known}"
        done = vcs.git(where, *pack, env=env, stdin=wanted, check=False)
        if "No space left" in done.err:
            raise LychdError(f"git failed: {done.err}")
        return not done.code

    def require_history(self, dream: Dream, commit: str) -> None:
        if not self.copy_history(dream, commit):
            raise LychdError(
                f"{self.folder} is a shallow, partial or damaged clone, and upstream does not have "
                "the history that it lacks.",
                "Check the URL; or adopt a copy that has no `.git`, and give upstream's URL.",
            )
