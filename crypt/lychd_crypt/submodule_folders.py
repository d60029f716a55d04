"""The folders of Local's submodules, which jj neither makes nor expects."""

from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from lychd_base.errors import Unfit
from lychd_crypt import contents
from lychd_crypt.dream import Dream


def of(dream: Dream, commit: str) -> Set[str]:
    try:
        return contents.of(dream, commit).submodules.keys()
    except Unfit:  # it could not be built, which must not keep Local from settling
        return set()


def make(folder: Path, names: Set[str]) -> None:
    """To `git commit --all`, a submodule with no folder is deleted."""
    for name in names:
        with suppress(OSError, Unfit):  # it is there, or a later edit has put something else there
            contents.place(folder, name).mkdir(parents=True)


def clear(folder: Path, before: Set[str], after: Set[str], attic: Path) -> None:
    """jj takes a path for deleted if a folder was in its way. A clone waits in the attic."""
    for name in {*before, *after}:
        with suppress(OSError, Unfit):
            contents.place(folder, name).rmdir()
    for name in after - before:
        with suppress(Unfit):
            if (contents.place(folder, name) / ".git").exists():
                (attic / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(attic / name)


def bring_back(folder: Path, names: Set[str], attic: Path) -> None:
    for name in names:
        if (attic / name / ".git").exists():
            with suppress(OSError, Unfit):  # then it stays in the attic
                contents.place(folder, name).parent.mkdir(parents=True, exist_ok=True)
                (attic / name).rename(folder / name)
