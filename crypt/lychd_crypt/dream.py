"""The Dream: a private repository in which candidates are made, out of the body's reach.

It also holds upstream's history and every commit that a cycle ever named, so that no accident in
Local can take a generation's sources or a rejection's diff with it.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from lychd_base.errors import LychdError
from lychd_base.programs import Result
from lychd_crypt import vcs

NOTHING = "0" * 40  # jj's root commit: the base of a repository that has no upstream
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@dataclass(frozen=True)
class Change:
    id: str  # jj's change id, which a rebase keeps
    commit: str
    subject: str
    conflicts: list[str]


@dataclass(frozen=True)
class Dream:
    folder: Path
    state: Path

    @property
    def git_dir(self) -> Path:
        return self.folder / ".jj/repo/store/git"

    def create(self) -> None:
        if not self.git_dir.exists():  # an extension that comes back keeps its past
            self.folder.mkdir(parents=True, exist_ok=True)
            self.jj("git", "init", "--no-colocate")

    def git(
        self, *args: str | Path, stdin: str = "", check: bool = True, as_operator: bool = False
    ) -> Result:
        where = f"--git-dir={self.git_dir}"
        return vcs.git(where, *args, stdin=stdin, check=check, as_operator=as_operator)

    def git_on(self, tree: Path, index: Path, *args: str | Path, stdin: str = "") -> Result:
        """Work on other files than the Dream's, with none of their repository's settings."""
        where = (f"--git-dir={self.git_dir}", f"--work-tree={tree}")
        return vcs.git(*where, *args, cwd=tree, env={"GIT_INDEX_FILE": str(index)}, stdin=stdin)

    def jj(self, *args: str, committer: str = "LychD") -> str:
        return vcs.jj(self.folder, *args, state=self.state, committer=committer)

    def has(self, commit: str) -> bool:
        return commit == NOTHING or not self.git("cat-file", "-e", commit, check=False).code

    def take(self, repository: Path, commit: str) -> None:
        """Bring a commit over from another repository on this machine."""
        if not self.has(commit):
            serve = "--upload-pack=git -c safe.directory='*' upload-pack"
            self.git("fetch", "--no-tags", serve, repository, f"+{commit}:refs/lychd/taken")

    def keep(self, name: str, *commits: str) -> None:
        refs = {f"refs/lychd/{name}/{commit}": commit for commit in commits}
        self._point({ref: to for ref, to in refs.items() if not (self.git_dir / ref).exists()})

    def _point(self, refs: dict[str, str]) -> None:
        lines = [f"update {ref} {commit}\n" for ref, commit in refs.items() if commit != NOTHING]
        if lines:
            self.git("update-ref", "--stdin", stdin="".join(lines))

    def show_to_jj(self, *commits: str) -> None:
        self._point({f"refs/remotes/lychd/{n}": commit for n, commit in enumerate(commits)})
        self.jj("git", "import")

    def contains(self, commit: str, ancestor: str) -> bool:
        if ancestor in (commit, NOTHING) or commit == NOTHING:
            return ancestor in (commit, NOTHING)
        return not self.git("merge-base", "--is-ancestor", ancestor, commit, check=False).code

    def rebase(self, base: str, frozen: str, target: str, committer: str) -> str:
        """Replay the changes after `base` onto `target`; the result may hold conflicts."""
        if frozen == base or self.contains(target, frozen):
            return target
        if self.contains(frozen, target) and self.contains(target, base):
            return frozen
        self.show_to_jj(base, frozen, target)
        self.mark_tip(frozen)
        roots = f"roots(({base} | {target})..{frozen})"
        self.jj("rebase", "--skip-emptied", "-s", roots, "-o", target, committer=committer)
        return self.tip()

    def mark_tip(self, revision: str) -> None:
        """Leave a mark that follows a commit when jj rewrites it."""
        self.jj("bookmark", "set", "lychd-tip", "--allow-backwards", "-r", revision)

    def tip(self) -> str:
        return self.jj("log", "--no-graph", "-r", "bookmarks(exact:lychd-tip)", "-T", "commit_id")

    def changes(self, tip: str, *bases: str) -> list[Change]:
        """The commits up to `tip` that no base has, oldest first."""
        return [] if tip in bases else [*_changes(self, tip, bases)]

    def log(self, old: str, new: str, form: str) -> list[str]:
        """One line, in git's format, for each commit that `new` has over `old`, newest first."""
        if new in (old, NOTHING):
            return []
        known = [f"^{old}"] if old != NOTHING else []
        return self.git("log", f"--format={form}", new, *known, "--").out.split("\n")[:-1]

    def messages(self, old: str, new: str, most: int, paths: tuple[str, ...] = ()) -> list[str]:
        """Of the newest commits that `new` has over `old`; with paths, of those that touch them."""
        if new in (old, NOTHING):
            return []
        known = [f"^{old}"] if old != NOTHING else []
        log = ("--literal-pathspecs", "log", "-z", "--format=%B", f"-{most}", new, *known)
        return vcs.names(self.git(*log, "--", *paths))

    def diff(self, old: str, new: str, *options: str, paths: tuple[str, ...] = ()) -> Result:
        sides = [EMPTY_TREE if commit == NOTHING else commit for commit in (old, new)]
        return self.git("--literal-pathspecs", "diff", *options, *sides, "--", *paths)

    def patch(self, old: str, new: str, *, conflicted: bool) -> str:
        """The diff for a person to read. Only jj can show a conflict."""
        # Unlike git, jj would print a line break in a name as it is.
        if conflicted and "\n" not in "".join(self.changed(old, new)):
            looking = ("--ignore-working-copy", "--at-operation=@")
            with suppress(LychdError):  # after `gc`, jj may no longer know a very old commit
                return self.jj(*looking, "diff", "--git", "--from", old, "--to", new)
        return self.diff(old, new).out

    def changed(self, old: str, new: str, *options: str, paths: tuple[str, ...] = ()) -> list[str]:
        return [] if old == new else [*_changed(self, old, new, options, paths)]

    def describe(self, commit: str) -> str:
        """The nearest release tag, as `git describe` gives it, or else the short commit id."""
        if commit == NOTHING:
            return "none"
        return self.git("describe", "--tags", "--always", "--match=*[0-9]*", commit).out.strip()

    def export(self, commit: str, folder: Path) -> None:
        """Write out a commit's files, submodules and LFS files, with no repository beside them."""
        from lychd_crypt import contents  # which is built on this class

        folder.mkdir(parents=True)
        contents.write(self, commit, folder)


# Commits are named by their ids, so these answers hold for good. Many steps ask for the same ones.


@lru_cache(maxsize=64)
def _changes(dream: Dream, tip: str, bases: tuple[str, ...]) -> list[Change]:
    template = (
        'change_id ++ "\\0" ++ commit_id ++ "\\0" ++ description.first_line() ++ "\\0" ++ '
        f'if(conflict, {vcs.CONFLICTED}) ++ "\\0"'
    )
    log = ("log", "--no-graph", "--reversed", f"-r=({' | '.join(bases)})..{tip}", "-T", template)
    try:
        out = dream.jj(*log)
    except LychdError:  # so far only git knows one of them
        dream.show_to_jj(tip, *bases)
        out = dream.jj(*log)
    fields = iter(out.split("\0"))
    return [
        Change(change, commit, subject, vcs.conflicted(conflicts))
        for change, commit, subject, conflicts in zip(*[fields] * 4, strict=False)
    ]


@lru_cache(maxsize=64)
def _changed(
    dream: Dream, old: str, new: str, options: tuple[str, ...], paths: tuple[str, ...]
) -> list[str]:
    listing = ("--name-only", "--no-renames", "-z", *options)
    return vcs.names(dream.diff(old, new, *listing, paths=paths))
