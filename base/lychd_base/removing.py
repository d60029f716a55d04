"""Delete a large tree that has reached the disk, where each file may mean a wait for the disk."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from lychd_base import files

OPENED = 100  # folders whose entries are shared out; each deeper one goes to a thread as a whole
THREADS = 16
Entry = tuple[int | None, str, bool]  # its open folder, its name, and whether it is a folder


def remove(path: Path) -> None:
    """As `files.remove`, which gets what is left. Folders are held open, so no link is followed."""
    with ExitStack() as stack, suppress(OSError):
        levels: list[list[Entry]] = [[(None, str(path), True)]]
        room = OPENED
        while folders := [entry for entry in levels[-1] if entry[2]][:room]:
            room -= len(folders)
            levels.append([inner for entry in folders for inner in _within(entry, stack)])
        with ThreadPoolExecutor(THREADS) as pool:
            for level in reversed(levels[1:]):
                list(pool.map(_remove, level))
    files.remove(path)


def _within(entry: Entry, stack: ExitStack) -> list[Entry]:
    folder = os.open(entry[1], os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=entry[0])
    stack.callback(os.close, folder)
    with os.scandir(folder) as found:
        return [(folder, one.name, one.is_dir(follow_symlinks=False)) for one in found]


def _remove(entry: Entry) -> None:
    folder, name, is_folder = entry
    with suppress(OSError, RecursionError):
        (shutil.rmtree if is_folder else os.unlink)(name, dir_fd=folder)
