"""The first process in a generation's image: it starts a process of the body, and stops it.

The body could not be first itself, since the kernel keeps SIGTERM from a first process that has
no handler for it. With a command, this runs that instead, so that one can look around.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import sys

from . import held, launch

PERMIT = "/run/lychd/permit.json"
FIRST_PASSED = 3  # the descriptor at which systemd hands over a socket
EVERYONE = -1  # every other process in the container
AWAITED = {signal.SIGTERM, signal.SIGINT, signal.SIGCHLD}


def _status(body: int) -> int | None:
    """Of the body, if it has just ended. Orphans are reaped too."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == body:
            return os.WEXITSTATUS(ended[1]) or (ended[1] and 128 + os.WTERMSIG(ended[1]))
    return None


def _stop(body: int, head_start: float) -> None:
    """Wait for all that the body started. A server gets a head start, to end its own workers."""
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        if head_start:
            signal.setitimer(signal.ITIMER_REAL, head_start)
            os.kill(body, signal.SIGTERM)
            while _status(body) is None:
                if signal.sigwait({signal.SIGCHLD, signal.SIGALRM}) == signal.SIGALRM:
                    break
        os.kill(EVERYONE, signal.SIGTERM)
        while True:
            os.wait()


def tend(body: int, listener: socket.socket | None, patience: float) -> int:
    while signal.sigwait(AWAITED) == signal.SIGCHLD:
        if (status := _status(body)) is not None:
            return status
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM})  # before there is a second thread
    with held.paused(listener) if listener else contextlib.nullcontext():
        _stop(body, patience / 2 if listener else 0)
    return 0


def _listener(apart: str) -> socket.socket:
    if os.environ.get("LISTEN_FDS") != "1":
        sys.exit("The Codex has `listen`, and systemd passed no socket.")
    if apart:  # a trial, which must not take the requests that wait
        os.close(FIRST_PASSED)
        return launch.listen(apart)
    held.reset(passed := socket.socket(fileno=FIRST_PASSED))
    return passed


def main() -> int:
    if sys.argv[1:] and sys.argv[1] != "--setenv":  # that begins the mark by which LychD finds it
        path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        os.execvpe(sys.argv[1], sys.argv[1:], dict(os.environ, PATH=path))
    if os.getpid() != 1 or not os.path.exists(PERMIT):
        sys.exit("LychD's Quadlet unit starts this image. To look around, name a command: sh")
    with open(PERMIT) as file:
        permit = json.load(file)
    holds, wanted = os.environ["LYCHD_GENERATION"], permit["env"]["LYCHD_GENERATION"]
    if holds != wanted:
        sys.exit(f"This image holds generation {holds}, and its settings are for {wanted}.")
    if listener := _listener(permit["apart"]) if permit["has_socket"] else None:
        os.dup2(listener.fileno(), 0)
    os.dup2(2, 1)  # the unit sends only that to the log, which keeps podman's chatter out of it
    argv, env = permit["argv"], {**os.environ, **permit["env"]}
    signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    body = os.posix_spawn(argv[0], argv, env, setsigmask=[], setsigdef=[signal.SIGPIPE])
    return tend(body, listener, permit["stop_timeout"])
