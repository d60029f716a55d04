"""Files that are whole or absent, whenever the process dies or the power fails."""

import fcntl
import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from lychd_base.programs import inherited, run


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_file_system(folder: Path) -> None:
    """One call for thousands of files, or for those that another program wrote."""
    import ctypes

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(number := ctypes.get_errno(), os.strerror(number), str(folder))
    finally:
        os.close(descriptor)


def make_folder(path: Path) -> None:
    """With its parents. A file that is synced is lost all the same if its folder is not."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync(path.parent)


def staging(path: Path) -> Path:
    """A free name beside `path`, to be filled and then passed to `publish`."""
    staged = path.with_name(f".{path.name}.lychd-partial")
    remove(staged)
    make_folder(path.parent)
    return staged


def publish(staged: Path, path: Path) -> None:
    os.replace(staged, path)
    sync(path.parent)


def write(path: Path, text: str) -> None:
    staged = staging(path)
    staged.touch()
    if path.exists():
        shutil.copymode(path, staged)
    staged.write_text(text, encoding="utf-8", newline="")
    sync(staged)
    publish(staged, path)


def link(path: Path, target: Path) -> None:
    staged = staging(path)
    staged.symlink_to(target)
    publish(staged, path)


def remove(path: Path) -> None:
    """Delete whatever is there, read-only folders included, without following links."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (PermissionError, RecursionError):  # a job can nest folders deeper than Python goes
        run(["chmod", "-R", "u+rwx", "--", path.absolute()], env=inherited("PATH"), check=False)
        run(["rm", "-rf", "--", path.absolute()], env=inherited("PATH"))


def walk(
    root: Path, skip: Callable[[str], bool] = lambda name: False
) -> Iterator[tuple[str, os.stat_result]]:
    """Everything below `root`, parents first, by relative name. Links are not followed."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(f"{root}/{prefix}") as entries:
            found = sorted(entries, key=lambda entry: entry.name)
        for entry in found:
            if skip(entry.name):
                continue
            try:
                status = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue  # a running daemon removed it meanwhile
            yield prefix + entry.name, status
            if stat.S_ISDIR(status.st_mode):
                pending.append(f"{prefix}{entry.name}/")


def size(path: Path) -> int:
    if path.is_dir():
        return sum(status.st_size for _, status in walk(path))
    try:
        return path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def file_digest(path: Path | str) -> str:
    """SHA-256 of a file; of a link, its target, which is not followed."""
    if os.path.islink(path):
        return f"link:{os.readlink(path)}"
    found = hashlib.sha256()  # `hashlib.file_digest` clears a large buffer for each small file
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 16):
            found.update(chunk)
    return found.hexdigest()


def tree_digests(root: Path, skip: Callable[[str], bool] = lambda name: False) -> dict[str, str]:
    return {
        name: file_digest(f"{root}/{name}")
        for name, status in walk(root, skip)
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
    }


def digest(*parts: object) -> str:
    """A short name for plain values."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def lock(path: Path, *, wait: bool) -> IO[bytes] | None:
    """Hold a lock until the file is closed or the process dies; None if another holds it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        return None
    return file
