"""A container's first process: it runs the job, and ends the container if the Vessel dies.

TETHER is a pipe that only the Vessel has open for writing, so it closes however the Vessel ends.
When this process exits, the kernel kills all the others.
"""

import contextlib
import os
import signal
import sys
import threading

TETHER = "/run/lychd/tether"
LEFT = "\n[left the Tomb] "  # then the exit status, since the engine forgets the container at once


def watch(tether: int) -> None:
    os.set_blocking(tether, True)
    os.read(tether, 1)
    os._exit(128 + signal.SIGKILL)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that no signal from within reaches it
    os.dup2(1, 2)
    tether = os.open(TETHER, os.O_RDONLY | os.O_NONBLOCK)
    enter = os.path.join(os.path.dirname(__file__), "enter.py")
    job = os.posix_spawn(sys.executable, [sys.executable, "-I", "-S", enter], {})
    threading.Thread(target=watch, args=[tether], daemon=True).start()
    ended = status = 0
    while ended != job:  # orphans come here too
        ended, status = os.wait()
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(-1, signal.SIGKILL)  # all others in the container, so that none speaks last
        while True:
            os.wait()
    code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    os.write(1, f"{LEFT}{code}".encode())


if __name__ == "__main__" and os.getpid() == 1:
    main()
