"""How large a repository and its files may be."""

from pathlib import Path

from lychd_base.errors import LychdError

DOWNLOAD = 16 << 30  # bytes of history that one fetch brings
SOURCES = 16 << 30  # bytes of one commit's files, with its submodules and LFS files
PATHS = 250_000  # files and folders, likewise
FILE = 2 << 30  # bytes of one file that git itself stores
NEW_FILE = 512 << 20  # bytes of an uncommitted one
NESTING = 8  # submodules within submodules
LOCAL_COMMITS = 5000  # that an adopted checkout has over upstream


def require_committable(path: Path) -> None:
    if path.lstat().st_size > NEW_FILE:
        raise LychdError(
            f"{path} is over the limit of {NEW_FILE >> 20} MiB for a file.",
            "Move it away, or list it under `persist` in the Codex.",
        )
