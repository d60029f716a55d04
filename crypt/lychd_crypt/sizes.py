"""Refuse a commit that is too large, before any of it is written out or rebased onto."""

import os

from lychd_base.errors import Unfit
from lychd_base.programs import inherited, spawn
from lychd_crypt.dream import NOTHING, Dream

FILE_LIMIT = 2 << 30
TOTAL_LIMIT = 16 << 30
ENTRY_LIMIT = 1_000_000


def require_within_limits(dream: Dream, commit: str) -> None:
    """The listing is read as it comes: a few trees that repeat each other can name billions."""
    if commit == NOTHING:
        return
    argv = ["git", f"--git-dir={dream.git_dir}", "ls-tree", "-r", "-t", "--long", commit]
    with spawn(argv, env=inherited("PATH")) as listing:
        assert listing.stdout
        try:
            total = 0
            for count, line in enumerate(listing.stdout, 1):
                about, _, name = line.rstrip(b"\n").partition(b"\t")
                size = int(word) if (word := about.split()[-1]).isdigit() else 0
                total += size
                if size > FILE_LIMIT:
                    raise _over(commit, f"{FILE_LIMIT >> 20} MiB for a file: {os.fsdecode(name)}")
                if total > TOTAL_LIMIT:
                    raise _over(commit, f"{TOTAL_LIMIT >> 20} MiB for all files")
                if count > ENTRY_LIMIT:
                    raise _over(commit, f"{ENTRY_LIMIT} files and folders")
        finally:
            listing.kill()


def _over(commit: str, limit: str) -> Unfit:
    return Unfit(
        f"Upstream's commit {commit[:7]} is over the limit of {limit}.",
        "Wait for a release that is smaller, or choose one with `lychd evolve --to`.",
    )
