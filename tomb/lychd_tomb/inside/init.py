"""The first process in a generation's image: it starts a process of the body, and stops it.

The body could not be first itself, since the kernel keeps SIGTERM from a first process that has
no handler for it. With arguments, this runs them instead, so that one can look around.
"""

import contextlib
import json
import os
import signal
import sys

PERMIT = "/run/lychd/permit.json"
FIRST_PASSED = 3  # the descriptor at which systemd hands over a socket
AWAITED = {signal.SIGTERM, signal.SIGINT, signal.SIGCHLD}


def tend(body: int) -> int:
    """Wait for the body's end. Once asked to stop, wait for all that it started as well."""
    is_stopping = False
    while True:
        if signal.sigwait(AWAITED) != signal.SIGCHLD and not is_stopping:
            is_stopping = True
            with contextlib.suppress(ProcessLookupError):
                os.kill(-1, signal.SIGTERM)  # every other process in the container
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == body and not is_stopping:
                    return os.WEXITSTATUS(ended[1]) or (ended[1] and 128 + os.WTERMSIG(ended[1]))
        except ChildProcessError:
            return 0


def main() -> int:
    if sys.argv[1:]:
        path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        os.execvpe(sys.argv[1], sys.argv[1:], dict(os.environ, PATH=path))
    if os.getpid() != 1 or not os.path.exists(PERMIT):
        sys.exit("LychD's Quadlet unit starts this image. To look around, name a command: sh")
    with open(PERMIT) as file:
        permit = json.load(file)
    held, wanted = os.environ["LYCHD_GENERATION"], permit["env"]["LYCHD_GENERATION"]
    if held != wanted:
        sys.exit(f"This image holds generation {held}, and its settings are for {wanted}.")
    if permit["has_socket"]:
        if os.environ.get("LISTEN_FDS") != "1":
            sys.exit("The Codex has `listen`, and systemd passed no socket.")
        os.dup2(FIRST_PASSED, 0)
    argv, env = permit["argv"], {**os.environ, **permit["env"]}
    signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    return tend(os.posix_spawn(argv[0], argv, env, setsigmask=[], setsigdef=[signal.SIGPIPE]))


if __name__ == "__main__":
    sys.exit(main())
