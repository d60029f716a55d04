"""How the files of a checkout differ from a commit: sort each path, and commit only the code."""

import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from lychd_base.errors import LychdError
from lychd_base.programs import Result
from lychd_crypt import contents, lfs, limits, sorting, trees, untracked, vcs
from lychd_crypt.checkout import Checkout
from lychd_crypt.dream import NOTHING, Dream
from lychd_crypt.rewriting import Files
from lychd_crypt.sorting import Kind
from lychd_crypt.trees import Entry

# They decide what counts as an edit, and none of them names a program.
_OBEYED = ("core.autocrlf", "core.eol", "core.symlinks")
_RUNNABLE, _LINK = "100755", "120000"


@dataclass
class Edits:
    """Seen through a fresh index, which also shows what `assume-unchanged` hides from git."""

    checkout: Checkout
    dream: Dream
    head: str
    index: Path
    settings: list[str]
    kinds: dict[str, Kind] = field(default_factory=dict)
    _known: dict[str, Entry | None] = field(default_factory=dict)  # without reading a file
    _modes: dict[str, str] = field(default_factory=dict)

    def git(self, *args: str, stdin: Collection[str] = ()) -> Result:
        listing = "".join(f"{name}\0" for name in stdin)
        where = (self.checkout.folder, self.index)
        return self.dream.git_on(*where, *self.settings, *args, stdin=listing)

    def sort(self, private: Sequence[str], absent: Collection[str] = ()) -> dict[str, Kind]:
        """Paths in `private` are not looked at, and those in `absent` were never there."""
        tracked = contents.entries(self.dream, self.head)
        self.kinds = untracked.sort(self.checkout, self.git, [*tracked], private)
        apart = {*private, *(name for name, kind in self.kinds.items() if kind != "code")}
        tracked = {name: entry for name, entry in tracked.items() if not is_within(name, apart)}
        pointers = contents.of(self.dream, self.head).pointers
        self.git("update-index", "-q", "--ignore-submodules", "--refresh")
        fields = vcs.names(self.git("diff-files", "-z", "--name-status", "--ignore-submodules"))
        edited = {n: how for how, n in zip(fields[::2], fields[1::2], strict=True) if n in tracked}
        self._refuse_filtered([*(name for name in edited if edited[name] != "D"), *self.code])
        for name, how in edited.items():
            if how == "D" and not is_within(name, absent):
                self.kinds[name], self._known[name] = "code", None
            elif how != "D" and not lfs.is_at(self.checkout.folder / name, pointers.get(name)):
                self.kinds[name] = self._sort_edit(name)
        self._notice_modes({n: entry for n, entry in tracked.items() if edited.get(n) != "D"})
        for name, (kinds, commit) in in_submodules(self.checkout, self.dream, tracked, private):
            self.kinds |= kinds
            if commit != tracked[name].id:
                self.kinds[name], self._known[name] = "code", Entry(contents.SUBMODULE, commit)
        return self.kinds

    @property
    def code(self) -> list[str]:
        return sorted(name for name, kind in self.kinds.items() if kind == "code")

    def _refuse_filtered(self, names: list[str]) -> None:
        """What a filter such as git-crypt has decoded looks like an edit, and may be a secret."""
        fields = vcs.names(self.git("check-attr", "-z", "--stdin", "filter", stdin=names))
        used = dict(zip(fields[2::3], fields[::3], strict=True))
        for driver in sorted(used.keys() - {"unspecified", "unset", "lfs"}):
            if any(self.checkout.setting(f"filter.{driver}.{key}") for key in ("clean", "process")):
                raise LychdError(
                    f"{self.checkout.folder / used[driver]} goes through the git filter "
                    f"{driver!r}, which LychD does not run.",
                    "List such files under `persist` in a Codex, and pass that with --codex.",
                )

    def _sort_edit(self, name: str) -> Kind:
        kind = sorting.sort_new(self.checkout.folder, name)
        if kind != "secret":
            return "data" if kind == "data" else "code"
        diff = self.git("diff-files", "-a", "-U0", "--output-indicator-new=>", "--", name).out
        added = "\n".join(line for line in diff.split("\n") if line.startswith(">"))
        if not sorting.looks_secret(os.fsencode(added), name):
            return "secret" if name.endswith(".env") else "code"
        if name.endswith(".py"):  # it can be neither committed nor left out
            raise LychdError(
                f"An uncommitted edit of {self.checkout.folder / name} seems to add a secret to "
                "the code.",
                "Have it read a variable, and name that under [body.secrets]; or list the file "
                "under `persist`; or, if it is no secret, commit it. Then retry.",
            )
        return kind

    def _notice_modes(self, tracked: dict[str, Entry]) -> None:
        """After `chmod -R +x`, only what can be run counts as changed."""
        trusted = self.checkout.setting("--bool", "core.fileMode") != "false"
        for name in {*tracked, *self.code} - self._known.keys():
            path, old = self.checkout.folder / name, tracked.get(name)
            if (old and not (trusted and old.is_file)) or path.is_symlink() or not path.is_file():
                continue
            was, now = bool(old and old.mode == _RUNNABLE), bool(path.stat().st_mode & 0o100)
            if was == now or (old and now and not sorting.is_program(path)):
                continue
            if self.kinds.setdefault(name, "code") == "code":
                self._modes[name] = _RUNNABLE if now else trees.PLAIN

    def as_files(self) -> Files:
        """The code that was found, stored in the Dream as git would commit it."""
        folder = self.checkout.folder
        read = [name for name in self.code if name not in self._known]
        for name in read:
            limits.require_committable(folder / name)
        self.git("update-index", "--add", "--replace", "-z", "--stdin", stdin=read)
        rows = (row.partition("\t") for row in vcs.names(self.git("ls-files", "--stage", "-z")))
        stored = {name: Entry(*entry.split()[:2]) for entry, _, name in rows}
        found = {n: Entry(self._modes.get(n, stored[n].mode), stored[n].id) for n in read}
        for name in read:  # or else a link would go on leading into the old checkout
            if (link := folder / name).is_symlink() and link.readlink().is_absolute():
                target = os.path.relpath(link.resolve(), link.parent.resolve())
                found[name] = Entry(_LINK, trees.store(self.dream, target))
        return {**self._known, **found}


@contextmanager
def of(checkout: Checkout, dream: Dream, head: str) -> Iterator[Edits]:
    values = {key: value for key in _OBEYED if (value := checkout.setting(key))}
    values |= {"core.fileMode": "false", "core.safecrlf": "false"}
    values["core.attributesFile"] = str(checkout.git_path("info/attributes"))
    settings = [word for key, value in values.items() for word in ("-c", f"{key}={value}")]
    with tempfile.TemporaryDirectory() as scratch:
        edits = Edits(
            checkout, dream, head, Path(scratch, "index"), [*settings, "--literal-pathspecs"]
        )
        edits.git("read-tree", "--empty" if head == NOTHING else head)
        yield edits


def in_submodules(
    checkout: Checkout, dream: Dream, tracked: dict[str, Entry], private: Sequence[str]
) -> Iterator[tuple[str, tuple[dict[str, Kind], str]]]:
    """For each that has files: what lies beside its code, and its commit. Refuses edits there."""
    for name, entry in tracked.items():
        if entry.mode != contents.SUBMODULE or is_within(name, private):
            continue
        inner = Checkout(checkout.folder / name)
        if not (untracked.is_folder(inner.folder) and any(inner.folder.iterdir())):
            continue
        commit = inner.head() if inner.is_repository() else entry.id
        if inner.is_repository():
            inner.require_history(dream, commit)
        own = [path.removeprefix(f"{name}/") for path in private if path.startswith(f"{name}/")]
        with of(inner, dream, commit if dream.has(commit) else NOTHING) as edits:
            kinds = edits.sort(own, inner.left_out_by_sparseness())
        if edits.code:
            first = min(edits.code, key=lambda path: not os.path.lexists(inner.folder / path))
            raise LychdError(
                f"{inner.folder / first} is an uncommitted edit inside the submodule {name}.",
                "Commit it in a clone of the submodule at that place, or undo it. Then retry.",
            )
        yield name, ({f"{name}/{path}": kind for path, kind in kinds.items()}, commit)


def is_within(name: str, paths: Collection[str]) -> bool:
    return name in paths or any(str(parent) in paths for parent in PurePath(name).parents)
