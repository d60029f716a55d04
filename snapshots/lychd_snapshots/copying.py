"""Copy a database, a file or a folder of both, even while a daemon writes to it."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lychd_base import files
from lychd_snapshots import sqlite
from lychd_snapshots.description import Unreadable


def contents(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """What a folder holds, less sockets, pipes and the side files of its databases."""
    for name, status in files.walk(folder):
        if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            continue
        if name.endswith(sqlite.SIDE_FILES) and files.is_database(folder / name.rsplit("-", 1)[0]):
            continue
        yield name, status


def copy(
    source: Path, target: Path, *, quiet: bool = False, durable: bool = False, salvage: bool = False
) -> None:
    """Copy what `source` leads to. `quiet` promises that nobody has it open: bytes will do."""
    source = source.resolve()
    files.make_folder(target.parent)
    entries = [("", source.stat()), *(contents(source) if source.is_dir() else ())]
    for name, status in entries:
        with suppress(FileNotFoundError):  # a running daemon removed it meanwhile
            if stat.S_ISDIR(status.st_mode):
                (target / name).mkdir(exist_ok=True)
            elif stat.S_ISLNK(status.st_mode):
                (target / name).symlink_to(os.readlink(source / name))
            elif not quiet and files.is_database(source / name):
                _copy_database(source / name, target / name, salvage)
            else:
                shutil.copyfile(source / name, target / name)
    # Children first, so that a folder keeps its time, and may be read-only.
    for name, status in reversed(entries):
        made = target / name
        if stat.S_ISLNK(status.st_mode) or not made.exists():
            continue
        if os.geteuid() == 0:
            os.chown(made, status.st_uid, status.st_gid)
        os.utime(made, ns=(status.st_atime_ns, status.st_mtime_ns))
        made.chmod(stat.S_IMODE(status.st_mode))
        if durable:
            files.sync(made)


def _copy_database(source: Path, target: Path, salvage: bool) -> None:
    try:
        sqlite.backup(source, target)
    except Unreadable:
        if not salvage:
            raise
        for suffix in ("", *sqlite.SIDE_FILES):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{source}{suffix}", f"{target}{suffix}")
                files.sync(Path(f"{target}{suffix}"))


def put(source: Path, target: Path, *, quiet: bool = False, salvage: bool = False) -> None:
    """A copy that appears only when it is whole and on the disk."""
    staged = files.staging(target)
    try:
        copy(source, staged, quiet=quiet, durable=True, salvage=salvage)
    except BaseException:
        files.remove(staged)
        raise
    files.publish(staged, target)


def discard(path: Path) -> None:
    """With its side files: SQLite would replay a stale log over the next file of that name."""
    for suffix in (*sqlite.SIDE_FILES, ""):
        files.remove(Path(f"{path}{suffix}"))
    if path.parent.is_dir():
        files.sync(path.parent)


def flush(store: Path) -> None:
    """See that what another program wrote is on the disk. Few migrations do so themselves."""
    store = store.resolve()
    if store.is_dir():
        return files.sync_file_system(store)
    for path in (*(Path(f"{store}{end}") for end in ("", *sqlite.SIDE_FILES)), store.parent):
        if path.is_file() or path.is_dir():
            files.sync(path)
    return None
