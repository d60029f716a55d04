"""Find and stop a home's processes by looking at the host, so that no record can be stale."""

import os
import signal
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import psutil

from lychd_base.errors import LychdError
from lychd_base.files import digest

TASK = "(task)"  # a migration or a health command; no process of the Codex can have this name
# The sessions that this very process has started ahead of their turn. They are no body yet.
WAITING: set[int] = set()
_MARK = "LYCHD_PROCESS"
_HOLDERS = ("bwrap", "/lychd-generation/env/bin/python")  # the latter is first in a container


class Home(Protocol):
    """All that this needs of one. A unit's launcher has no time to import the real thing."""

    @property
    def root(self) -> Path: ...


def mark(home: Home, name: str) -> list[str]:
    """Arguments for bubblewrap or an image that show, in a command line, whose process it is."""
    return ["--setenv", _MARK, f"{digest(str(home.root))}:{name}"]


def is_within(home: Home) -> bool:
    """Whether this process is itself a part of the body."""
    return os.environ.get(_MARK, "").startswith(mark(home, "")[-1])


def find(home: Home) -> dict[psutil.Process, str]:
    """For each process of the body: the first process of its namespace, and any bubblewrap."""
    prefix, found = mark(home, "")[-1], {}
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            words = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
            if words[0].endswith(_HOLDERS) and _MARK in words:
                value = words[words.index(_MARK) + 1]
                if value.startswith(prefix) and os.getsid(pid) not in WAITING:
                    found[psutil.Process(pid)] = value.removeprefix(prefix)
    return found


def stop(
    home: Home, patience: float, only: str | None = None, *, parents_first: bool = False
) -> None:
    """Ask, then kill, and return only once every process is seen to be gone.

    With `parents_first`, a server has half of the time to end its workers itself: they, and the
    programs that they run, may be in the middle of a request.
    """
    deadline = time.monotonic() + patience
    while holders := [p for p, name in find(home).items() if only in (None, name)]:
        asked: set[psutil.Process] = set()
        all_asked = False
        while any(map(is_alive, holders)):
            late = time.monotonic() - deadline
            if late > 60:
                pids = ", ".join(str(holder.pid) for holder in holders)
                raise LychdError(f"The body's processes ({pids}) do not die, even when killed.")
            if late >= 0:
                _send(holders, signal.SIGKILL)  # the end of a namespace's first process ends all
            elif not all_asked:
                everyone = not parents_first or late > -patience / 2
                members = _children(holders, recursive=everyone) - set(holders)
                _send(members - asked, signal.SIGTERM)
                asked |= members
                all_asked = everyone and bool(members)
            time.sleep(0.003 if all_asked else 0.01)


def _children(parents: Collection[psutil.Process], *, recursive: bool) -> set[psutil.Process]:
    found = set()
    for parent in parents:
        with suppress(psutil.NoSuchProcess):
            found.update(parent.children(recursive=recursive))
    return found


def _send(targets: Collection[psutil.Process], number: signal.Signals) -> None:
    for target in targets:
        with suppress(psutil.NoSuchProcess):
            target.send_signal(number)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def others_using(paths: Collection[Path], folder: Path | None = None) -> list[str]:
    """Foreign processes that have one of the paths open, or are a Python running in `folder`."""
    real, found = [path.resolve() for path in paths], []
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            words = process.cmdline()
            if process.pid in ours or not words:
                continue
            opened = [Path(file.path) for file in process.open_files()]
            uses = any(path.is_relative_to(root) for path in opened for root in real)
            if folder and "python" in Path(process.exe()).name and not uses:
                # Not LychD itself, nor whatever started it, called from within the checkout.
                starters = process.children(recursive=True)
                is_lychd = any("lychd" in Path(word).name for p in (process, *starters)
                               for word in p.cmdline()[:3])  # fmt: skip
                places = (Path(place) for place in (process.cwd(), *words[:2]))
                uses = not is_lychd and any(place.is_relative_to(folder) for place in places)
            if uses:
                found.append(f"{process.pid} ({' '.join(words)[:80]})")
    return found
