"""A trial boot: start the body's processes, see them healthy, and stop them again."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

from . import health, launch


def main() -> None:
    task = json.loads(sys.argv[1])
    socket = launch.listen(task["listen"]) if task["listen"] else None
    processes = {}
    for name, command in task["run"].items():
        argv = launch.shell(command, with_socket=socket is not None)
        processes[name] = subprocess.Popen(
            argv, stdin=socket.fileno() if socket else None, start_new_session=True
        )
        socket = None  # the first process alone gets it

    def died() -> str | None:
        ended = (f"{name} exited with status {process.returncode}"
                 for name, process in processes.items() if process.poll() is not None)  # fmt: skip
        return next(ended, None)

    def unwell() -> str | None:
        check = task["health"]
        if health.is_url(check):
            return health.ask(check, died)
        failed = check and subprocess.run(launch.shell(check), capture_output=True).returncode
        return f"`{check}` fails" if failed else None

    fault = health.await_health(unwell, died, task["start_timeout"])
    fault = fault or health.stays_healthy(unwell, died, task["probation"])
    deadline = time.monotonic() + task["stop_timeout"]
    for process in processes.values():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
    while any(p.poll() is None for p in processes.values()) and time.monotonic() < deadline:
        time.sleep(0.01)
    sys.exit(fault)
