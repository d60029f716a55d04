"""The lock files that git and jj leave when they are killed, and that would block every cycle."""

import os
from pathlib import Path

import psutil

from lychd.vessel import Vessel


def clear(vessel: Vessel) -> None:
    for name in vessel.bases:
        local, dream = vessel.home.local(name), vessel.home.dream(name)
        for folder, git_dir in (local.folder, local.folder / ".git"), (dream.folder, dream.git_dir):
            if (found := _locks(git_dir)) and not _is_in_use(folder):
                for path in found:
                    path.unlink(missing_ok=True)


def _locks(git_dir: Path) -> list[Path]:
    """The body can write to Local, so no link is followed."""
    found = []
    for parent, folders, names in os.walk(git_dir) if git_dir.resolve() == git_dir else ():
        folders[:] = {*folders} - {"objects", "logs", "worktrees", "modules"}
        found += [Path(parent, name) for name in names if name.endswith(".lock")]
    return found


def _is_in_use(folder: Path) -> bool:
    for process in psutil.process_iter(["name", "cwd", "cmdline", "status"]):
        name, cwd, words, status = map(process.info.get, ("name", "cwd", "cmdline", "status"))
        if str(name).partition("-")[0] not in ("git", "jj") or status == psutil.STATUS_ZOMBIE:
            continue
        if not cwd or Path(cwd).is_relative_to(folder) or str(folder) in " ".join(words or []):
            return True
    return False
