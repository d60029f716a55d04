"""Git LFS: the files that a commit has only a pointer to."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lychd_base import files
from lychd_base.errors import LychdError, Unfit
from lychd_crypt import upstream, vcs
from lychd_crypt.addresses import Address
from lychd_crypt.dream import Dream

_VERSION = "version https://git-lfs.github.com/spec/v1"


@dataclass(frozen=True)
class Pointer:
    digest: str
    size: int


def pointer(name: str, text: str) -> Pointer | None:
    if not text.startswith(("version https://git-lfs.", "version https://hawser.")):
        return None
    if found := re.fullmatch(r"version \S+\s+oid sha256:([0-9a-f]{64})\s+size (\d+)\s*", text):
        return Pointer(found[1], int(found[2]))
    raise Unfit(f"{name} is a Git LFS pointer that is damaged, or needs an extension of git-lfs.")


def place(dream: Dream, pointer: Pointer) -> Path:
    return dream.git_dir / "lychd-lfs" / pointer.digest


def is_at(path: Path, pointer: Pointer | None) -> bool:
    if not (pointer and path.is_file() and path.lstat().st_size == pointer.size):
        return False
    return files.file_digest(path) == pointer.digest


def keep(dream: Dream, pointer: Pointer, path: Path) -> None:
    """If that file is what the pointer stands for."""
    if not place(dream, pointer).exists() and is_at(path, pointer):
        shutil.copyfile(path, staged := files.staging(place(dream, pointer)))
        files.sync(staged)
        files.publish(staged, place(dream, pointer))


def keep_from(dream: Dream, pointer: Pointer, repository: Path) -> None:
    """From where git-lfs stores it in a repository, bare or not."""
    stored = Path("lfs/objects", pointer.digest[:2], pointer.digest[2:4], pointer.digest)
    for dot_git in (repository, repository / ".git"):
        keep(dream, pointer, dot_git / stored)


def download(dream: Dream, wanted: Mapping[str, Pointer], source: Address, *, is_api: bool) -> None:
    """Each file is checked against its digest."""
    if source.url.startswith(("/", "file://")):
        for one in wanted.values():
            keep_from(dream, one, Path(source.url.removeprefix("file://")))
    else:
        _download(dream, wanted, source, is_api)
    for name, one in wanted.items():
        if not place(dream, one).exists():
            raise LychdError(
                f"{upstream.shown(source.url)} does not have the right content for {name}, which "
                "is in Git LFS.",
                "Retry once upstream has pushed it.",
            )


def _download(dream: Dream, wanted: Mapping[str, Pointer], source: Address, is_api: bool) -> None:
    """git-lfs works in a repository that holds only these pointers, so no file there has a say."""
    if not shutil.which("git-lfs"):
        raise LychdError(
            f"{min(wanted)} is kept in Git LFS, and git-lfs is not on PATH.",
            "Install it and retry.",
        )
    stream = f"commit refs/heads/wanted\ncommitter LychD <{vcs.EMAIL}> 0 +0000\ndata 0\n"
    for one in set(wanted.values()):
        text = f"{_VERSION}\noid sha256:{one.digest}\nsize {one.size}\n"
        stream += f"M 100644 inline {one.digest}\ndata {len(text)}\n{text}\n"
    with tempfile.TemporaryDirectory(dir=dream.git_dir) as scratch:
        vcs.git("init", "--quiet", "--bare", "--initial-branch=wanted", scratch)
        vcs.git("-C", scratch, "fast-import", "--quiet", stdin=stream)
        values = [f"remote.origin.url={source.url}", f"lfs.storage={scratch}/lfs"]
        values += ["lfs.fetchinclude=", "lfs.fetchexclude=", "lfs.transfer.maxretries=2"]
        values += [f"lfs.url={source.url}"] if is_api else []
        settings = [word for value in values for word in ("-c", value)]
        fetch = ("-C", scratch, *settings, "lfs", "fetch", "origin", "wanted")
        upstream.reach(source, *fetch, what=f"{min(wanted)}, which is in Git LFS, from")
        for one in wanted.values():
            keep_from(dream, one, Path(scratch))
