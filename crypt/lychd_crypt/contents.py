"""All that a commit stands for: its own files, its submodules' and those in Git LFS."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from lychd_base.errors import Unfit
from lychd_crypt import lfs, limits, trees, vcs
from lychd_crypt.dream import NOTHING, Dream
from lychd_crypt.trees import Entry

SUBMODULE = "160000"
_NOT_CHECKED_OUT = {"", "..", ".git"}


@dataclass(frozen=True)
class Submodule:
    commit: str
    url: str  # empty where `git clone --recursive` too would leave the folder empty


@dataclass(frozen=True)
class Contents:
    entries: dict[str, Entry]
    submodules: dict[str, Submodule]
    pointers: dict[str, lfs.Pointer]
    paths: int
    size: int


@lru_cache(maxsize=128)  # a cycle asks about a few commits of each repository
def of(dream: Dream, commit: str) -> Contents:
    """Refuses a commit that is past a limit, having read no more of it than that."""
    if commit == NOTHING:
        return Contents({}, {}, {}, 0, 0)
    listing = (f"--git-dir={dream.git_dir}", "ls-tree", "-rtlz", commit)
    rows = vcs.first_names(*listing, most=limits.PATHS + 1)
    found, sizes = {}, {}
    for row in rows:
        details, _, name = row.partition("\t")
        mode, kind, id_, size = details.split()
        if kind != "tree":
            found[name], sizes[name] = Entry(mode, id_), int(size) if size.isdigit() else 0
            _require_fit(name, sizes[name])
    _require_within(len(rows), sum(sizes.values()))
    pointers = _pointers(dream, commit, found, sizes)
    links = {name: entry.id for name, entry in found.items() if entry.mode == SUBMODULE}
    urls = _urls(dream, commit) if links else {}
    submodules = {name: Submodule(id_, urls.get(name, "")) for name, id_ in links.items()}
    size_in_all = sum(sizes.values()) + sum(pointer.size for pointer in pointers.values())
    _require_within(len(rows), size_in_all)
    return Contents(found, submodules, pointers, len(rows), size_in_all)


def entries(dream: Dream, commit: str) -> dict[str, Entry]:
    return of(dream, commit).entries


def require_text(name: str) -> None:
    if (shown := os.fsencode(name).decode(errors="backslashreplace")) != name:
        raise Unfit(f"The name {shown} is not UTF-8, which jj and the Codex need.", "Rename it.")


def _require_fit(name: str, size: int) -> None:
    if not name.isascii():
        require_text(name)
    if not _NOT_CHECKED_OUT.isdisjoint(name.split("/")):
        raise Unfit(f"The sources hold the path {name!r}, which git would not check out.")
    if size > limits.FILE:
        raise Unfit(f"{name} is over the limit of {limits.FILE >> 20} MiB for a file in git.")


def _require_within(paths: int, size: int) -> None:
    if paths > limits.PATHS:
        raise Unfit(f"The sources are over the limit of {limits.PATHS:,} files and folders.")
    if size > limits.SOURCES:
        raise Unfit(f"The sources are over the limit of {limits.SOURCES >> 30} GiB.")


def _pointers(
    dream: Dream, commit: str, found: dict[str, Entry], sizes: dict[str, int]
) -> dict[str, lfs.Pointer]:
    rules = [
        one.id
        for name, one in found.items()
        if name.endswith(".gitattributes") and one.mode != SUBMODULE
    ]
    if not (rules and "lfs" in "".join(trees.texts(dream, rules))):
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        where = (Path(scratch), Path(scratch, "index"))
        dream.git_on(*where, "read-tree", commit)
        marked = vcs.names(dream.git_on(*where, "ls-files", "-z", ":(attr:filter=lfs)"))
    small = [name for name in marked if found[name].is_file and sizes[name] < 1024]
    texts = zip(small, trees.texts(dream, [found[name].id for name in small]), strict=True)
    return {name: pointer for name, text in texts if (pointer := lfs.pointer(name, text))}


def settings(dream: Dream, commit: str, name: str) -> dict[str, str]:
    """A committed file in the format of git's settings, read as data."""
    listing = dream.git("config", "--no-includes", f"--blob={commit}:{name}", "-lz", check=False)
    return {key: value for key, _, value in (row.partition("\n") for row in vcs.names(listing))}


def _urls(dream: Dream, commit: str) -> dict[str, str]:
    found = settings(dream, commit, ".gitmodules")
    sections = {key.removesuffix("path"): found[key] for key in found if key.endswith(".path")}
    return {
        path.rstrip("/"): found.get(f"{section}url", "")
        for section, path in sections.items()
        if found.get(f"{section}update") != "none"
    }


def require_within_limits(dream: Dream, commit: str) -> None:
    """With those of its submodules that are here."""
    pending, paths, size = [(commit, 0)], 0, 0
    while pending:
        commit, depth = pending.pop()
        if depth > limits.NESTING:
            raise Unfit(f"Submodules are nested over the limit of {limits.NESTING} deep.")
        found = of(dream, commit)
        _require_within(paths := paths + found.paths, size := size + found.size)
        pending += [(m.commit, depth + 1) for m in found.submodules.values() if dream.has(m.commit)]


def write(dream: Dream, commit: str, folder: Path) -> None:
    """Into a folder that exists, with no repository beside the files."""
    if commit == NOTHING:
        return
    submodules = of(dream, commit).submodules
    with tempfile.TemporaryDirectory() as scratch:
        dream.git_on(folder, Path(scratch, "index"), "read-tree", "--reset", "-u", commit)
    fill_pointers(dream, commit, folder)
    for name, submodule in submodules.items():
        if dream.has(submodule.commit):
            write(dream, submodule.commit, place(folder, name))
        elif submodule.url:
            raise Unfit(f"The submodule {name} has not been fetched.")


def fill_pointers(dream: Dream, commit: str, folder: Path) -> None:
    for name, pointer in of(dream, commit).pointers.items():
        if not lfs.place(dream, pointer).exists():
            raise Unfit(f"{name} has not been fetched from Git LFS.")
        shutil.copyfile(lfs.place(dream, pointer), place(folder, name))


def place(folder: Path, name: str) -> Path:
    """A tree that was made by hand can have a link and a folder of one name."""
    if (folder / name).resolve() != folder.resolve() / name:
        raise Unfit(f"{name} lies behind a link in the sources.")
    return folder / name
