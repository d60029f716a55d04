"""Measure what all the processes of a job use together, from the job's own /proc.

The kernel's limits that need no privilege count each process alone, and count address space that
was only reserved. `root` is where the job's file system is seen from the caller.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from typing import Callable

CUT_OFF = 124  # the exit status that `timeout` gives
NOTICE = "The Tomb cut this off after "
INTERVAL = 0.1  # seconds


def notice(limit: str) -> str:
    return f"\n{NOTICE}{limit}."


def watch(
    root: str, memory: int, processes: int, folders: list[str], has_ended: Callable[[float], object]
) -> str | None:
    """Returns the limit that was passed. `folders` are in memory; `has_ended` waits for so long."""
    pause = INTERVAL
    while not has_ended(pause):
        began = time.thread_time()
        places = [f"{root}/proc/{name}" for name in os.listdir(f"{root}/proc") if name.isdigit()]
        found = {place: _status(place) for place in places}
        if sum(one.get("Threads", 0) for one in found.values()) > processes:
            return f"{processes} processes and threads"
        stored = sum(_used(root + folder) for folder in folders)
        # The quick figure counts a page once for each process that a fork has shared it with.
        # The exact one is taken twice, since a process that ends meanwhile passes its share on.
        is_suspect = _total([*found.values()], stored) > memory
        if is_suspect and all(_exactly(found, stored) > memory for _ in range(2)):
            return f"{memory >> 20} MiB of memory (`memory` under [tomb])"
        pause = max(INTERVAL, 2 * (time.thread_time() - began))
    return None


def _status(place: str) -> dict[str, int]:
    found = _numbers(f"{place}/status")
    if "RssAnon" not in found:  # its first thread has ended, and the others may go on
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"{place}/task"):
                found.update(_numbers(f"{place}/task/{thread}/status"))
    return found


def _exactly(found: dict[str, dict[str, int]], stored: int) -> int:
    """A process that hides its share keeps its whole size."""
    shares = [_numbers(f"{place}/smaps_rollup") or _status(place) for place in found]
    return _total(shares, stored)


def _total(found: list[dict[str, int]], stored: int) -> int:
    def add(*names: str) -> int:
        return sum(next((one[n] for n in names if n in one), 0) for one in found) << 10

    # Shared memory may be those same files, mapped. Before Linux 5.3 there is only `Pss`.
    return add("RssAnon", "Pss_Anon", "Pss") + max(add("RssShmem", "Pss_Shmem"), stored)


def _numbers(path: str) -> dict[str, int]:
    try:
        with open(path, errors="replace", newline="\n") as file:
            return {name: int(n) for name, n in re.findall(r"(?m)^(\w+):[ \t]+(\d+)", file.read())}
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return {}


def _used(folder: str) -> int:
    try:
        found = os.statvfs(folder)
    except OSError:  # the job has moved it; its own size still holds
        return 0
    return (found.f_blocks - found.f_bfree) * found.f_frsize
