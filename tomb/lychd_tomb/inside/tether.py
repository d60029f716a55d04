"""A container's first process: it runs the job, and ends the container if the Vessel dies or the
job passes a limit.

TETHER is a pipe that only the Vessel has open for writing, so it closes however the Vessel ends.
When this process exits, the kernel kills all the others.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
import threading

from . import usage
from .enter import JOB

TETHER = "/run/lychd/tether"
LEFT = "\n[left the Tomb] "  # then the exit status, since the engine forgets the container at once
EVERYONE = -1  # every other process in the container
_PR_SET_DUMPABLE = 4


def watch(tether: int, passed: list[str]) -> None:
    def is_let_go(seconds: float) -> bool:
        try:
            return not os.read(tether, 1)
        except BlockingIOError:
            return bool(select.select([tether], [], [], seconds)[0])

    try:
        with open(JOB) as file:
            limit = usage.watch("", has_ended=is_let_go, **json.load(file)["limits"])
        if limit:
            passed.append(limit)
            with contextlib.suppress(ProcessLookupError):
                os.kill(EVERYONE, signal.SIGKILL)
            select.select([tether], [], [])
    finally:  # a job never runs unwatched
        os._exit(128 + signal.SIGKILL)


def main() -> None:
    if os.getpid() != 1:
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that no signal from within reaches it
    with contextlib.suppress(ImportError):  # nor a debugger, though the job is the same user
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)
    os.dup2(1, 2)
    tether = os.open(TETHER, os.O_RDONLY | os.O_NONBLOCK)
    passed: list[str] = []
    enter = os.path.join(os.path.dirname(__file__), "enter.py")
    job = os.posix_spawn(sys.executable, [sys.executable, "-I", "-S", enter], {})
    threading.Thread(target=watch, args=[tether, passed], daemon=True).start()
    ended = status = 0
    while ended != job:  # orphans come here too
        ended, status = os.wait()
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(EVERYONE, signal.SIGKILL)  # so that none speaks last
        while True:
            os.wait()
    code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    last = f"{usage.notice(passed[0])}{LEFT}{usage.CUT_OFF}" if passed else f"{LEFT}{code}"
    os.write(1, last.encode())
