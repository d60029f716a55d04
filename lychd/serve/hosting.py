"""Keep the entities' two processes running: the web server, and the extensions' ticks."""

import os
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from lychd.codex import Resident
from lychd.codex.vessel import address
from lychd.gateway.current import Current, generation
from lychd.home import Home
from lychd.records import now
from lychd.serve.worker import Worker
from lychd_base.errors import LychdError

PATIENCE = 20  # seconds for answers under way, and for the ceremonies of sleep
LONGEST_PAUSE = 30  # before one that keeps crashing is started again
_IP_FREEBIND = 15
Ready = Callable[[], None]


def is_wanted(codex: Resident) -> bool:
    entity = codex.entity
    return bool(entity.model or entity.enable or codex.entities) or (
        "listen" in codex.vessel.model_fields_set
    )


class Kept:
    """A process that is started again whenever it ends."""

    def __init__(self, name: str, log: Callable[[str], None]) -> None:
        self.name, self.log = name, log
        self.worker: Worker | None = None
        self.has_been_ready = False
        self.crashes = 0  # since it was last ready
        self._not_before = 0.0
        self.bell, self._ring = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def start(self, work: Callable[[Ready], int], not_inherited: list[int]) -> None:
        if not self.worker and time.monotonic() >= self._not_before:
            self.worker = Worker(partial(work, self._say_ready), not_inherited)

    def _say_ready(self) -> None:
        os.write(self._ring, b".")

    def look(self) -> None:
        has_ended = self.worker and self.worker.has_ended
        with suppress(BlockingIOError):
            os.read(self.bell, 100)
            self.has_been_ready, self.crashes = True, 0
        if self.worker and has_ended:
            if status := self.worker.result():
                self.log(f"{self.name} ended with status {status}, and is started again")
                self.crashes += 1
                self._not_before = time.monotonic() + min(2**self.crashes / 2, LONGEST_PAUSE)
            self.worker = None


class Hosting:
    def __init__(self, home: Home, log: Callable[[str], None], not_inherited: list[int]) -> None:
        self.current, self.log, self._not_inherited = Current(home, log), log, not_inherited
        self.web, self.ticks = Kept("the gateway", log), Kept("the extensions' process", log)
        self.trouble: LychdError | None = None
        self._life = f"{now()}-{uuid.uuid4().hex[:8]}"  # the key of its waking and its sleep
        self._listener: socket.socket | None = None
        self._listen: str | None = None
        self._generation: str | None = None
        self._leaving: list[Worker] = []

    @property
    def is_well(self) -> bool:
        return not (self.trouble or self.web.crashes or self.ticks.crashes)

    @property
    def is_starting(self) -> bool:
        return bool(self.web.worker and self.is_well and not self.web.has_been_ready)

    @property
    def private(self) -> list[int]:
        """The descriptors that no other child may keep open."""
        return self._not_inherited + ([self._listener.fileno()] if self._listener else [])

    @property
    def watched(self) -> list[int]:
        return [self.web.bell, *(worker.fileno() for worker in self._workers)]

    @property
    def _workers(self) -> list[Worker]:
        return [*self._leaving, *filter(None, (self.web.worker, self.ticks.worker))]

    def tend(self) -> None:
        for worker in [worker for worker in self._leaving if worker.has_ended]:
            self._leaving.remove(worker)
            worker.result()
        self.web.look()
        self.ticks.look()
        codex, active = self.current.codex(), generation(self.current.home)
        listen = codex.vessel.listen if is_wanted(codex) else None
        # A generation may bring other code. Connections wait at the socket for the new process.
        if self.web.worker and (listen, active) != (self._listen, self._generation):
            self.web.worker.terminate()
            self._leaving.append(self.web.worker)
            self.web.worker = None
        if listen != self._listen:
            self._bind(listen)
            if self._listener:
                self.log(f"the gateway is at {codex.vessel.url}/v1; `lychd token` prints its key")
        self._generation, self.trouble = active, self.trouble if listen != self._listen else None
        if self._listener:
            self.web.start(self._serve, self._not_inherited)
        if codex.entity.enable:
            self.ticks.start(self._tick, self.private)

    def _bind(self, listen: str | None) -> None:
        if self._listener:
            self._listener.close()
        self._listener = self._listen = None
        try:
            self._listener, self._listen = _listener(listen) if listen else None, listen
        except OSError as error:
            if not self._leaving:  # which may still have the port
                self.trouble = LychdError(
                    f"The gateway cannot listen at {listen}: {error.strerror}.",
                    "Free that port, or set another as `listen` under [vessel]. Updates go on.",
                )

    def _serve(self, ready: Ready) -> int:
        from lychd.web import server

        assert self._listener
        return server.run(self.current, self._listener, ready)

    def _tick(self, ready: Ready) -> int:
        from lychd.serve import ticking

        waking = None if self.ticks.has_been_ready else self._life
        return ticking.run(self.current, waking, self._life, ready)

    def terminate(self) -> None:
        self._bind(None)
        for worker in filter(None, (self.web.worker, self.ticks.worker)):
            worker.terminate()

    def wait(self) -> None:
        deadline = time.monotonic() + PATIENCE
        for worker in self._workers:
            worker.await_end(max(deadline - time.monotonic(), 0))


def _listener(listen: str) -> socket.socket:
    host, port = address(listen)
    # With the protocol named, asyncio sends each small piece at once.
    made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.SOL_TCP)
    try:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.setsockopt(socket.SOL_IP, _IP_FREEBIND, 1)  # at boot, and in the Tomb, it is not there
        made.bind((host, port))
        made.listen(socket.SOMAXCONN)
    except OSError:
        made.close()
        raise
    return made
