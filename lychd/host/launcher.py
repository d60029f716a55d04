"""The main process of a body's unit: start what the permit says, tell systemd, and stop it gently.

Its start is part of every switch's downtime, so it imports little.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from lychd.host.notify import ready
from lychd_tomb.inside import held

FIRST_PASSED = 3  # the descriptor at which systemd hands over a socket


@dataclass(frozen=True)
class Permit:
    root: Path
    name: str
    argv: list[str]
    env: dict[str, str]
    log: str
    has_socket: bool
    health: str
    stop_timeout: float


def main(permit: Permit) -> int:
    listener = socket.socket(fileno=FIRST_PASSED) if permit.has_socket else None
    if listener:
        held.reset(listener)
    woken, wake = os.pipe2(0)
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    with open(permit.log, "ab") as log:
        stdin = listener.fileno() if listener else subprocess.DEVNULL
        child = subprocess.Popen(permit.argv, env=permit.env, stdin=stdin, stdout=log, stderr=log)
    threading.Thread(target=_tell_when_healthy, args=[permit.health], daemon=True).start()

    from lychd.reactor import processes

    while child.poll() is None and os.read(woken, 1)[0] != signal.SIGTERM:
        pass
    code = child.poll()
    gently = listener if code is None else None
    with held.paused(gently) if gently else nullcontext():
        processes.stop(permit, permit.stop_timeout, permit.name, parents_first=bool(gently))
    return code or 0


def _tell_when_healthy(url: str) -> None:
    from lychd_tomb.inside import health

    if url:
        health.await_health(lambda: health.ask(url), lambda: None, float("inf"))
    ready()


if __name__ == "__main__":
    given = json.loads(Path(sys.argv[1]).read_bytes())
    sys.exit(main(Permit(**given | {"root": Path(given["root"])})))
