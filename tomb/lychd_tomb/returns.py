"""Whatever comes back from the Tomb is untrusted data."""

import os
import re
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from lychd_base import files
from lychd_base.errors import Unfit
from lychd_tomb.inside.usage import NOTICE

REPORT_LIMIT = 256 << 20
TREE_LIMIT = 16 << 30

T = TypeVar("T")


def read_lines(path: Path, shape: type[T]) -> list[T]:
    """Read a report of JSON lines; there are none if the job left no plain file there."""
    if path.is_symlink() or not path.is_file():
        return []
    if path.stat().st_size > REPORT_LIMIT:
        raise Unfit(f"A report from the Tomb is over the limit of {REPORT_LIMIT >> 20} MiB.")
    adapter = TypeAdapter(shape)
    try:  # the last piece is empty, or a line that was cut off with its writer
        return [adapter.validate_json(line) for line in path.read_bytes().split(b"\n")[:-1]]
    except ValidationError:
        raise Unfit("A report from the Tomb is malformed.") from None


def take_back(root: Path, *, links_within: Sequence[Path] = ()) -> None:
    """Make a tree safe to keep: ours again, with plain files and no link that leads out."""
    total = 0
    _own(root, root.lstat())
    for name, status in files.walk(root):
        path = root / name
        total += status.st_size
        if total > TREE_LIMIT:
            raise Unfit(f"The sources and their build are over {TREE_LIMIT >> 30} GiB.")
        if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            raise Unfit(f"{name} is neither a file, a folder nor a link.")
        _own(path, status)
    require_links_within(root, links_within)  # only now can every folder be looked into


def require_links_within(root: Path, others: Sequence[Path]) -> None:
    allowed = [path.resolve() for path in (root, *others)]
    for name, status in files.walk(root):
        if stat.S_ISLNK(status.st_mode) and not any(
            map(Path(os.path.realpath(root / name)).is_relative_to, allowed)
        ):
            raise Unfit(
                f"The link {name} leads out of the sources, to {os.readlink(root / name)}.",
                "If it is meant to, list it under `persist` in the Codex.",
            )


def repositories(root: Path) -> list[str]:
    """Whatever git or jj, run in this tree, would take its hooks and settings from."""
    return [name for name, _ in files.walk(root) if name.rpartition("/")[2] in (".git", ".jj")]


def _own(path: Path, status: os.stat_result) -> None:
    if status.st_uid != os.geteuid():
        os.chown(path, os.geteuid(), os.getegid(), follow_symlinks=False)
    if not stat.S_ISLNK(status.st_mode):
        mode = 0o755 if stat.S_ISDIR(status.st_mode) or status.st_mode & 0o100 else 0o644
        if stat.S_IMODE(status.st_mode) != mode:
            path.chmod(mode)


def drop_outward_links(root: Path) -> None:
    """Remove the links that lead out of a throw-away tree, so that nothing here follows one."""
    for name, status in files.walk(root):
        path = root / name
        if stat.S_ISLNK(status.st_mode) and (
            os.readlink(path).startswith("/")
            or not Path(os.path.realpath(path)).is_relative_to(root)
        ):
            path.unlink()


def was_cut_off(output: str) -> str:
    """The Tomb's own last line, if the job passed a limit."""
    return next((line[:300] for line in output.splitlines()[-2:] if line.startswith(NOTICE)), "")


def last_words(output: str) -> str:
    """The line of a failed job's output that most likely says why."""
    if notice := was_cut_off(output):
        return notice
    lines = [line for line in output.splitlines() if line.strip() and line[0] not in "([="]
    errors = [line for line in lines if re.match(r"(E +)?[\w.]*(Error|ERROR|Exception)\b", line)]
    return (errors or lines or ["it printed nothing"])[-1].removeprefix("E ").strip()[:300]
