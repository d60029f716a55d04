"""Keep the body's processes running: start, judge their health, restart, rotate their logs."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from lychd import persist, secrets
from lychd.body import Body
from lychd.home import Home
from lychd.reactor import live, processes
from lychd_base.errors import LychdError, Unfit
from lychd_tomb.inside import health, launch

LOG_LIMIT = 10 << 20
LOGS_KEPT = 3
FIRST_DELAY, LONGEST_DELAY = 0.25, 60.0
_LISTENS = (
    " With `listen` in the Codex, it must serve on descriptor 3 and not bind the port itself."
)


@dataclass
class Child:
    process: "subprocess.Popen[bytes]"
    log_offset: int
    delay: float = FIRST_DELAY
    born: float = field(default_factory=time.monotonic)
    due: float | None = None  # when to restart it, once it has died


class Supervisor:
    def __init__(self, home: Home, log: Callable[[str, str], None]) -> None:
        self.home, self.log = home, log
        self.body: Body | None = None
        self.children: dict[str, Child] = {}
        self.sockets: dict[str, socket.socket] = {}  # held while the body is stopped, too

    def start(self, body: Body) -> None:
        settings = body.codex.body
        if not settings.processes:
            raise LychdError("The Codex does not say how to run the body.", "Set `run` in [body].")
        if settings.listen:
            self._hold(settings.listen)
        else:
            self.sockets.clear()
            if health.is_url(settings.health) and health.ask(settings.health) is None:
                raise LychdError(
                    f"Something that LychD did not start already answers at {settings.health}.",
                    "Stop it, and retry.",
                )
        persist.furnish(body, self.home.data)
        self.body = body
        for name in settings.processes:
            self.children[name] = self._launch(body, name)

    def _hold(self, address: str) -> None:
        if address not in self.sockets:
            self.sockets.clear()
            try:
                self.sockets[address] = launch.listen(address)
            except (OSError, OverflowError) as error:
                raise LychdError(f"Could not listen on {address}: {error}.") from None

    def _launch(self, body: Body, name: str) -> Child:
        settings = body.codex.body
        is_first = name == next(iter(settings.processes))
        held = self.sockets[settings.listen] if settings.listen and is_first else None
        argv = launch.shell(settings.processes[name], with_socket=held is not None)
        stdin = held or subprocess.DEVNULL
        # A file, not a pipe: the body must not depend on the Reactor staying alive.
        with self._log_file(name).open("ab") as log:
            offset = log.tell()
            return Child(live.start(body, name, argv, stdout=log, stdin=stdin), offset)

    def _log_file(self, name: str) -> Path:
        return self.home.logs / f"{name}.log"

    def stop(self) -> None:
        body = self.body or Body.of(self.home)
        processes.stop(self.home, body.codex.body.stop_timeout)
        for child in self.children.values():
            child.process.wait()
        self.body, self.children = None, {}

    def await_health(self) -> None:
        assert self.body
        seconds = self.body.codex.body.start_timeout
        self._raise(health.await_health(self._unwell, self._died, seconds), "did not come up")
        if not self.body.codex.body.health:  # then staying alive is the only sign there is
            self._raise(health.stays_healthy(self._unwell, self._died, 1), "did not come up")

    def probation(self) -> None:
        assert self.body
        seconds = self.body.codex.body.probation
        self._raise(health.stays_healthy(self._unwell, self._died, seconds), "failed its probation")

    def _raise(self, fault: str | None, what: str) -> None:
        assert self.body
        if fault:
            said = "".join(self._said(name, child) for name, child in self.children.items())
            raise Unfit(
                f"Generation {self.body.generation.number} {what}: {fault.splitlines()[0]}.",
                f"Its logs are in {self.home.logs}."
                + (_LISTENS if self.body.codex.body.listen else ""),
                secrets.redact(self.body, said),
            )

    def _said(self, name: str, child: Child) -> str:
        with self._log_file(name).open("rb") as log:
            log.seek(max(child.log_offset, log.seek(0, os.SEEK_END) - live.OUTPUT_KEPT))
            return log.read().decode(errors="replace")

    def _unwell(self) -> str | None:
        assert self.body
        check = self.body.codex.body.health
        if health.is_url(check):
            return health.ask(check)
        return live.run(self.body, check, health.PATIENCE) if check else None

    def _died(self) -> str | None:
        for name, child in self.children.items():
            if (code := child.process.poll()) is not None:
                return f"{name} exited with status {code}"
        return None

    def tend(self) -> float | None:
        """Restart what has died, later each time. Returns how soon the next restart is due."""
        for name, child in self.children.items():
            assert self.body
            self._rotate(self._log_file(name))
            if child.due is None and (code := child.process.poll()) is not None:
                if time.monotonic() - child.born > LONGEST_DELAY:
                    child.delay = FIRST_DELAY
                self.log("crash", f"{name} exited with status {code}; restart in {child.delay:g} s")
                processes.stop(self.home, self.body.codex.body.stop_timeout, only=name)
                child.due = time.monotonic() + child.delay
            if child.due is not None and time.monotonic() >= child.due:
                delay = min(2 * child.delay, LONGEST_DELAY)
                try:
                    self.children[name] = self._launch(self.body, name)
                    self.children[name].delay = delay
                except (LychdError, OSError) as error:
                    self.log("crash", f"{name} could not be restarted: {error}")
                    child.delay, child.due = delay, time.monotonic() + delay
        due = [child.due for child in self.children.values() if child.due is not None]
        return max(0, min(due) - time.monotonic()) if due else None

    def _rotate(self, log: Path) -> None:
        if log.exists() and log.stat().st_size > LOG_LIMIT:
            for number in range(LOGS_KEPT - 1, 0, -1):
                if (older := Path(f"{log}.{number}")).exists():
                    older.replace(f"{log}.{number + 1}")
            shutil.copyfile(log, f"{log}.1")
            os.truncate(log, 0)
