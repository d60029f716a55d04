"""Start a Python program while the old generation still serves, and hold it before its own code."""

import fcntl
import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from lychd import secrets
from lychd.body import Body
from lychd.reactor import live, processes
from lychd_base.errors import LychdError
from lychd_tomb.inside import launch, warm

PATIENCE = 20  # seconds for its imports
ROOM = 512 << 20  # of free memory: the old generation must not be the one to pay
# Of the packaging tools. Any other code in a .pth file would run too early.
_KNOWN_PTH = re.compile(r"_virtualenv|distutils-precedence|__editable__\..*")


def program(body: Body, command: str) -> tuple[str, str] | None:
    """The module or script that a command runs, if it is plainly the generation's own Python."""
    if not re.fullmatch(r"[\w .,:/=@+-]+", command) or not (words := command.split()):
        return None
    env, first = body.generation.env, words[0]
    if "/" in first or "PATH" in body.codex.body.env or not (env / "bin" / first).is_file():
        return None
    for path in env.glob("lib/*/site-packages/*.pth"):
        if re.search(rb"(?m)^import\s", path.read_bytes()) and not _KNOWN_PTH.fullmatch(path.stem):
            return None
    if re.fullmatch(r"python(3(\.\d+)?)?", first):
        match words[2:] if words[1:2] == ["-u"] else words[1:]:
            case ["-m", module, *_]:
                return "module", module
            case [script, *_] if script.endswith(".py") and not script.startswith("-"):
                return "script", script
        return None
    with (env / "bin" / first).open("rb") as file:
        is_python = file.readline(4096) == os.fsencode(f"#!{env}/bin/python\n")
    return ("script", str(env / "bin" / first)) if is_python else None


def _conditions(body: Body, command: str, listener: socket.socket | None) -> object:
    """All that a start depends on. A file that was replaced is no longer hidden from it."""
    places = [body.home.data, *secrets.kept_from(body)]
    identities = [(path, path.stat().st_ino) for path in places]
    return command, live.command_line(body, []), live.variables(body), identities, listener


class Waiting:
    def __init__(
        self,
        body: Body,
        name: str,
        command: str,
        output: IO[bytes],
        listener: socket.socket | None,
        runs: tuple[str, str],
    ) -> None:
        self.output, self._conditions = output, _conditions(body, command, listener)
        self._gate, other = socket.socketpair()
        self._gate.settimeout(PATIENCE)
        with other, open(fcntl.fcntl(other, fcntl.F_DUPFD_CLOEXEC, 10), "rb") as far:  # not 3
            told = "\n".join([str(far.fileno()), str(body.generation.folder), *runs])
            # A Python that did not read the file would run the program at once, so it is asked.
            script = (
                f"export PYTHONPATH={shlex.quote(str(Path(warm.__file__).parent))}"
                '"${PYTHONPATH:+:$PYTHONPATH}"; '
                "LYCHD_WARM=ask python -c 'raise SystemExit(1)' && "
                f"export LYCHD_WARM={shlex.quote(told)} && exec {command}"
            )
            argv = launch.shell(script, with_socket=listener is not None)
            stdin = listener or subprocess.DEVNULL
            self._process: subprocess.Popen[bytes] | None = live.start(
                body, name, argv, stdout=output, stdin=stdin, pass_fds=[far.fileno()]
            )
        processes.WAITING.add(self._process.pid)

    @classmethod
    def start(
        cls,
        body: Body,
        name: str,
        command: str,
        log: Path | None = None,
        listener: socket.socket | None = None,
    ) -> "Waiting | None":
        """None if it has to be started plainly."""
        with suppress(OSError, LychdError):  # the plain start says what is wrong
            is_possible = not body.home.is_itself and psutil.virtual_memory().available > ROOM
            if runs := is_possible and program(body, command):
                output = log.open("ab") if log else tempfile.TemporaryFile()  # noqa: SIM115
                return cls(body, name, command, output, listener, runs)
        return None

    def await_imports(self) -> None:
        with suppress(OSError):
            if self._gate.recv(1):
                return
        self.close()

    def release(
        self, body: Body, command: str, listener: socket.socket | None = None
    ) -> "subprocess.Popen[bytes] | None":
        """Let it run. None if it has ended, or was started for something else: it has not run."""
        if process := self._process:
            with suppress(ConnectionError):
                if self._conditions == _conditions(body, command, listener) and self._has_begun():
                    processes.WAITING.remove(process.pid)
                    self._process = None
                    return process
        self.close()
        return None

    def _has_begun(self) -> bool:
        self._gate.send(b".")
        try:
            return bool(self._gate.recv(1))
        except TimeoutError:  # it may yet, so no second one must
            return True

    def close(self) -> None:
        """End it, unless it was released."""
        self._gate.close()
        self.output.close()
        if process := self._process:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            processes.WAITING.remove(process.pid)
            self._process = None
