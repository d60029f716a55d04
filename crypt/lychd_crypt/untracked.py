"""Sort the paths of a checkout that no commit has."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePath

from lychd_base import files
from lychd_base.errors import LychdError
from lychd_base.programs import Result
from lychd_crypt import sorting, vcs
from lychd_crypt.checkout import Checkout
from lychd_crypt.sorting import Kind


def sort(
    checkout: Checkout, git: Callable[..., Result], tracked: list[str], private: Sequence[str]
) -> dict[str, Kind]:
    root = checkout.folder
    rules = ["--exclude-standard", *(f"--exclude-from={path}" for path in checkout.ignore_files())]

    def others(*options: str) -> list[str]:
        listing = git("ls-files", "-z", "--others", *rules, *options)
        for closed in re.findall(r"could not open directory '(.*)/'", listing.err):
            if not any(map(PurePath(closed).is_relative_to, private)):
                raise LychdError(
                    f"{root / closed} cannot be read, so what it holds would be left behind.",
                    "Run this as a user who can read the whole checkout.",
                )
        return [name.rstrip("/") for name in vcs.names(listing)]

    ignored = set(others("--ignored", "--directory"))
    found = {*ignored, *others("--directory"), *others()}
    kinds = _sort_placeholders(root, tracked, found, private)
    for name in sorted(found):
        above = [str(parent) for parent in PurePath(name).parents]
        if {name, *above} & set(private) or any(kinds.get(p, "code") != "code" for p in above):
            continue
        kinds[name] = sorting.sort_found(root, name, ignored=name in ignored)
        if kinds[name] == "code" and is_folder(root / name):
            if (root / name / ".git").exists():
                kinds[name] = "data"  # a repository of its own cannot join this one
                continue
            del kinds[name]  # its files are listed one by one, unless git ignores it
            if name in ignored:
                kinds |= _sort_ignored_code(root, name, private)
    return kinds


def _sort_ignored_code(root: Path, folder: str, private: Sequence[str]) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for inner, _ in files.walk(root / folder):
        path = root / (name := f"{folder}/{inner}")
        above = map(str, PurePath(name).parents)
        if name in private or any(parent in kinds or parent in private for parent in above):
            continue
        if is_folder(path) and (path / ".git").exists():
            kinds[name] = "data"
        elif path.is_file() or path.is_symlink():
            kinds[name] = sorting.sort_new(root, name)
    return kinds


def _sort_placeholders(
    root: Path, tracked: list[str], found: Collection[str], private: Sequence[str]
) -> dict[str, Kind]:
    """Folders that git knows only by a `.gitkeep` hold data as a whole, future files too."""
    placeholders = {*filter(sorting.is_placeholder, tracked)}
    held = {PurePath(name).parent for name in placeholders}
    real = [*map(PurePath, {os.path.dirname(name) for name in {*tracked} - placeholders})]
    held -= {PurePath(), *map(PurePath, private), *real, *(p for one in real for p in one.parents)}
    filled = {parent for name in found for parent in PurePath(name).parents}
    kinds = {
        str(folder): sorting.sort_found(root, str(folder), ignored=True)
        for folder in sorted(held)
        if folder in filled or sorting.awaits_data(root / folder)
    }
    return {name: kind for name, kind in kinds.items() if kind in ("data", "secret")}


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
