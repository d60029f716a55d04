"""Turn a checkout into commits in the Dream: upstream's base, and the operator's work on top."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lychd_base.errors import LychdError
from lychd_crypt import contents, edits, history, limits, submodules, tarballs, trees, upstream
from lychd_crypt.checkout import Checkout
from lychd_crypt.dream import NOTHING, Dream
from lychd_crypt.rewriting import Files, Rewriter
from lychd_crypt.sorting import Kind

ORIGINAL = "before-adoption"  # the branch of Local that keeps a history which was straightened
_NAMES_SHOWN = 5


@dataclass
class Adoption:
    checkout: Checkout
    dream: Dream
    private: Sequence[str]
    url: str | None
    branch: str | None
    tags: str | None
    head: str = NOTHING  # as the checkout has it
    base: str = NOTHING
    tip: str = NOTHING
    kinds: dict[str, Kind] = field(default_factory=dict)  # of the paths that no commit had
    notes: list[str] = field(default_factory=list)
    _absent: set[str] = field(default_factory=set)

    def run(self, head: str, message: str) -> None:
        """Upstream has been fetched. `message` is for the commit of the uncommitted edits."""
        self.head = self.tip = head
        self.checkout.require_history(self.dream, head)
        self._absent = self.checkout.left_out_by_sparseness()
        if self._absent:
            self.notes.append("It is a sparse checkout; a generation has the other files too.")
        if self.url:
            self._find_base(self.url)
        files = self._read_edits()
        if self.url and head != NOTHING and self._move_to_unpacked_release(files):
            files = self._read_edits()
        if not self.dream.contains(self.tip, head):
            self.notes.append(
                "Your commits were put in one line on top of upstream's. The history as it was is "
                f"on the branch {ORIGINAL} of Local."
            )
        self.notes += self._what_stays(files)
        if files:
            self.tip = Rewriter(self.dream, "LychD").add(self.tip, files, message)
        submodules.gather(self.dream, self.tip, self.url, self.checkout.folder)

    def _find_base(self, url: str) -> None:
        dream, head = self.dream, self.head
        shared = dream.git("merge-base", head, *self._upstreams(), check=False).out.strip()
        if not (base := shared or tarballs.origin(self.checkout, dream, self.branch)):
            raise LychdError(
                f"{self.checkout.folder} shares no history with the upstream "
                f"{upstream.shown(url)}, and too few files.",
                "Give the right one: `lychd init URL --adopt CHECKOUT`.",
            )
        self.base = base
        if not shared:
            self.notes.append(f"By its files, it comes from upstream's {dream.describe(base)}.")
            self._absent |= tarballs.not_in_archives(self.checkout, dream, base)
        if head == NOTHING:
            self.tip = base
            return
        if int(dream.git("rev-list", "--count", head, f"^{base}").out) > limits.LOCAL_COMMITS:
            raise LychdError(
                f"{self.checkout.folder} is over the limit of {limits.LOCAL_COMMITS:,} commits "
                "that upstream does not have.",
                "Check that the URL, and --branch or --tags, are what it really follows.",
            )
        # Between two releases, upstream's own merges are in the next one, and need no replay.
        theirs = [f"--glob={upstream.BRANCHES}"] if self.tags else []
        if not shared or dream.git("rev-list", "--merges", head, "--not", base, *theirs).out:
            lacking = self._absent - contents.entries(dream, head).keys()
            restored = {p: e for p, e in contents.entries(dream, base).items() if p in lacking}
            self._straighten(head, restored)

    def _upstreams(self) -> list[str]:
        """Commits that are upstream's, or were before it rewrote its history."""
        if not self.branch:
            return [f"refs/tags/{tag}" for tag in upstream.releases(self.dream, self.tags or "")]
        found = [upstream.branch_head(self.dream, self.branch)]
        if self.checkout.tracked() == (self.url, self.branch):
            ask = self.checkout.ask
            seen = ask("rev-parse", "--symbolic-full-name", "@{upstream}")
            # What the operator pushed there is their own work, whatever became of it.
            if seen and "update by push" not in ask("log", "-g", "--format=%gs", seen, "--"):
                shared = (ask("merge-base", *how, seen, "HEAD") for how in ([], ["--fork-point"]))
                found += [commit for commit in shared if commit and self.dream.has(commit)]
        return found

    def _straighten(self, commit: str, files: Files) -> None:
        """So that the tip has what this commit has, with these files."""
        final = Rewriter(self.dream, "LychD").add(commit, files, "")
        self.tip = history.straighten(self.dream, self.head, self.base, final)

    def _read_edits(self) -> Files:
        submodules.gather(self.dream, self.tip, self.url, self.checkout.folder)
        with edits.of(self.checkout, self.dream, self.tip) as found:
            self.kinds = found.sort(self.private, self._absent)
            for name, kind in self.kinds.items():
                if kind in ("code", "data", "secret"):
                    contents.require_text(name)
            return found.as_files()

    def _move_to_unpacked_release(self, files: Files) -> bool:
        """Where a tarball or a patch has brought in a release that the history knows nothing of."""
        checkout, dream, base = self.checkout, self.dream, self.base
        mine = trees.differences(dream, base, self.tip)
        if not (mine or files):
            return False
        if not (release := tarballs.later_release(checkout, dream, base, self.branch, self.tags)):
            return False
        now = {**contents.entries(dream, self.tip), **files}
        apart = {*self.private, *self._absent, *self.kinds.keys() - files.keys()}
        lacking = tarballs.lacking(dream, base, release, now, apart)
        omitted = tarballs.not_in_archives(checkout, dream, release)
        omitted |= {path for path in lacking if path.startswith(".")}
        # Anything less than the whole release would leave the rest of it undone for good.
        if lacking - (omitted - mine.keys() - files.keys()):
            return False
        self.private = [*self.private, *lacking]  # these become the release's
        unpacked = set(dream.changed(base, release)) & files.keys()
        left = {path: now.get(path) for path in mine.keys() - unpacked}
        self.notes.append(f"Its files have all of upstream's {dream.describe(release)} already.")
        self.base = release
        self._straighten(release, left)
        return True

    def _what_stays(self, files: Files) -> Iterator[str]:
        """Work that is not part of what runs is not copied: it may hold anything."""
        ask, folder = self.checkout.ask, self.checkout.folder
        if count := int(ask("rev-list", "--walk-reflogs", "--count", "refs/stash", "--") or 0):
            yield f"{count} stash(es) stay in the checkout; they are not part of what runs."
        others = ask("for-each-ref", "--format=%(refname)", "--no-merged=HEAD", "refs/heads")
        own = [
            r
            for r in others.split("\n")
            if r and ask("rev-list", "-1", r, "--not", "--remotes", "--")
        ]
        if names := [ref.removeprefix("refs/heads/") for ref in own]:
            yield f"Other branches with commits of yours stay in the checkout: {_some(names)}."
        now = {**contents.entries(self.dream, self.tip), **files}
        staged = self.checkout.staged(self.head)
        if differing := [
            path
            for path, blob in staged.items()
            if self.kinds.get(path, "code") == "code" and blob != getattr(now.get(path), "id", "")
        ]:
            yield f"The files were taken, not what is staged for them: {_some(differing)}."
        for name, kind in self.kinds.items():
            if kind == "data" and (folder / name / ".git").exists():
                yield (
                    f"{name} is a repository of its own, and is kept as data. To have it tested "
                    "and updated, use `lychd extension add`."
                )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
