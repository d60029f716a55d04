"""LychD's own cache: tools, downloads and builds that every home may share."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from lychd_base import files, umask


def root() -> Path:
    return Path(os.environ.get("LYCHD_CACHE") or platformdirs.user_cache_dir("lychd")).resolve()


def once(name: str, fill: Callable[[Path], object]) -> Path:
    """A folder that is filled one time, in place, since programs record their own location."""
    folder = root() / name
    done = folder.with_name(f"{folder.name}.done")
    if not (done.exists() and folder.exists()):
        with umask.usual():  # it holds programs that LychD runs
            held = files.lock(folder.with_name(f"{folder.name}.lock"), wait=True)
            assert held
            with held:
                if not (done.exists() and folder.exists()):
                    done.unlink(missing_ok=True)
                    files.remove(folder)
                    fill(folder)
                    done.touch()
    return folder
