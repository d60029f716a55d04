"""Room on the disk, held so that going back still works after something else has filled it."""

import os
from collections.abc import Mapping
from pathlib import Path

from lychd.home import Home
from lychd_base import files
from lychd_snapshots.snapshot import SPARE_BYTES, require_space, size_of
from lychd_snapshots.stores import Store

FOR_THE_JOURNAL = 2 << 20


def _file(home: Home) -> Path:
    return home.control / "reserve"


def hold(home: Home, stores: Mapping[str, Store]) -> None:
    """Of three copies of the data: the Save Point, what a migration adds, and this one."""
    drop(home)
    require_space(home.root, stores, copies=3)
    with _file(home).open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, size_of(stores) + SPARE_BYTES // 2)


def spend(home: Home) -> None:
    """Give up all but what it takes to record how things ended."""
    if files.size(_file(home)) > FOR_THE_JOURNAL:
        os.truncate(_file(home), FOR_THE_JOURNAL)


def drop(home: Home) -> None:
    files.remove(_file(home))
