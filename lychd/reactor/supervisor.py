"""Start the body's processes, judge their health and rotate their logs, whatever runs them."""

import os
import shutil
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from lychd import persist, secrets
from lychd.body import Body
from lychd.home import Home
from lychd.host import account, containers
from lychd.host.runner import Units
from lychd.reactor import live
from lychd.reactor.children import Children
from lychd.reactor.runner import Runner
from lychd_base import files
from lychd_base.errors import LychdError, Unfit
from lychd_tomb.inside import health

LOG_LIMIT = 10 << 20
LOGS_KEPT = 3
_LISTENS = (
    " With `listen` in the Codex, it must serve on descriptor 3 and not bind the port itself."
)


class Supervisor:
    def __init__(self, home: Home, log: Callable[[str, str], None], runner: Runner) -> None:
        self.home, self.log, self.runner = home, log, runner
        self.body: Body | None = None
        self._logs: dict[Path, int] = {}  # and where the output of this start begins
        self._via: tuple[str, int] | None = None  # where it listens, if not where its URL says

    def adopt(self, body: Body) -> bool:
        if self.runner.adopt(body):
            self._watch(body)
        return self.body is not None

    def start(self, body: Body) -> None:
        settings = body.codex.body
        if not settings.processes:
            raise LychdError("The Codex does not say how to run the body.", "Set `run` in [body].")
        containers.require_host(self.home, body.codex)
        self.runner.hold(settings.listen)
        if (
            not settings.listen
            and health.is_url(settings.health)
            and not health.ask(settings.health)
        ):
            raise LychdError(
                f"Something that LychD did not start already answers at {settings.health}.",
                "Stop it, and retry.",
            )
        self._launch(body)

    def _launch(self, body: Body) -> None:
        persist.furnish(body, self.home.data)
        self._watch(body)
        account.hand_over(body, self._logs)
        try:
            self.runner.start(body)
        except BaseException:
            self.stop()
            raise

    def _watch(self, body: Body) -> None:
        logs = (live.log_file(self.home, name) for name in body.codex.body.processes)
        self.body, self._logs = body, {log: files.size(log) for log in logs}

    def try_apart(self, body: Body) -> None:
        """See it healthy on a socket of its own first, and stop it again.

        On the held socket the health check queues behind the requests that wait, so a generation
        that accepts and fails would have lost them all by the time that it is found out.
        """
        settings = body.codex.body
        url = urlsplit(settings.health if settings.health.startswith("http://") else "")
        port = settings.listen and settings.listen.rpartition(":")[2]
        if not url.netloc or port != (url.netloc.rpartition("]")[2].partition(":")[2] or "80"):
            return  # its health is not asked through that socket
        containers.require_host(self.home, body.codex)
        if body.codex.forge.container and isinstance(self.runner, Units):
            self._try_in_containers(body, self.runner)
        else:
            self._try_as_children(body)

    def _try_in_containers(self, body: Body, units: Units) -> None:
        units.hold(body.codex.body.listen)  # the first unit cannot start without its socket
        with socket.socket() as reserved:  # bound and not listening, so the container can bind too
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", 0))
            self._via = host, port = reserved.getsockname()
            units.apart = f"{host}:{port}"
            try:
                self._launch(body)
                self.await_health()
            finally:
                self._via, units.apart = None, ""
                self.stop()

    def _try_as_children(self, body: Body) -> None:
        apart = Supervisor(self.home, self.log, children := Children(self.log))
        children.hold("127.0.0.1:0")
        assert children.socket
        apart._via = children.socket.getsockname()
        try:
            apart._launch(body)
            children.hold(None)  # nothing can wait there, so there is nothing to pause
            apart.await_health()
        finally:
            apart.stop()
            children.hold(None)

    def stop(self) -> None:
        self.runner.stop(self.body or Body.of(self.home))
        self.body, self._logs = None, {}

    def await_health(self) -> None:
        assert self.body
        seconds, died = self.body.codex.body.start_timeout, self.runner.died
        self._raise(health.await_health(self._unwell, died, seconds), "did not come up")
        if not self.body.codex.body.health:  # then staying alive is the only sign there is
            self._raise(health.stays_healthy(self._unwell, died, 1), "did not come up")

    def probation(self) -> None:
        assert self.body
        seconds, died = self.body.codex.body.probation, self.runner.died
        self._raise(health.stays_healthy(self._unwell, died, seconds), "failed its probation")

    def _raise(self, fault: str | None, what: str) -> None:
        assert self.body
        if fault:
            said = "".join(_said(log, offset) for log, offset in self._logs.items() if log.exists())
            raise Unfit(
                f"Generation {self.body.generation.number} {what}: {fault.splitlines()[0]}.",
                f"Its logs are in {self.home.logs}."
                + (_LISTENS if self.body.codex.body.listen else ""),
                secrets.redact(self.body, said),
            )

    def _unwell(self) -> str | None:
        assert self.body
        check = self.body.codex.body.health
        if health.is_url(check):
            return health.ask(check, self.runner.died, self._via)
        return live.check(self.body, check, health.PATIENCE) if check else None

    def tend(self) -> float | None:
        """Returns how soon a restart is due."""
        for log in self.home.logs.glob("*.log"):  # the Reactor's own, too
            with suppress(OSError):  # a full disk must not end the supervision
                _rotate(log)
        return self.runner.tend(self.body) if self.body else None


def _said(log: Path, offset: int) -> str:
    with log.open("rb") as file:
        file.seek(max(offset, file.seek(0, os.SEEK_END) - live.OUTPUT_KEPT))
        return file.read().decode(errors="replace")


def _rotate(log: Path) -> None:
    if files.size(log) > LOG_LIMIT:
        if shutil.disk_usage(log.parent).free < 2 * LOG_LIMIT:
            return  # each further try would push one more of the older logs out
        for number in range(LOGS_KEPT - 1, 0, -1):
            if (older := Path(f"{log}.{number}")).exists():
                older.replace(f"{log}.{number + 1}")
        with log.open("rb") as file:  # only the end of a flood, and never all of it twice
            file.seek(max(0, files.size(log) - 2 * LOG_LIMIT))
            Path(f"{log}.1").write_bytes(file.read(2 * LOG_LIMIT))
        os.truncate(log, 0)
