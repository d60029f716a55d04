"""Keep two processes running: the web server, and the extensions' ticks."""

import os
import select
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from lychd.codex import Resident
from lychd.gateway.current import Current, generation
from lychd.home import Home
from lychd.records import now
from lychd.serve import address
from lychd.serve.worker import Worker
from lychd_base.errors import LychdError

PATIENCE = 20  # seconds for answers under way, and for the ceremonies of sleep
LONGEST_PAUSE = 30  # before one that keeps crashing is started again
Ready = Callable[[], None]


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
        self.web, self.ticks = Kept("the web server", log), Kept("the extensions' process", log)
        self.trouble: LychdError | None = None
        self._life = f"{now()}-{uuid.uuid4().hex[:8]}"  # the key of its waking and its sleep
        self._listener: socket.socket | None = None
        self._listen: tuple[str, bool] | None = None  # and whether it has to be that one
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
        is_idle = self._listener and not (self.web.worker or self.web.crashes)
        waiting = [self._listener.fileno()] if self._listener and is_idle else []
        return [self.web.bell, *waiting, *(worker.fileno() for worker in self._workers)]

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
        listen = codex.vessel.listen, (is_fixed := address.is_fixed(codex))
        # A generation may bring other code. Connections wait at the socket for the new process.
        if self.web.worker and (listen, active) != (self._listen, self._generation):
            self.web.worker.terminate()
            self._leaving.append(self.web.worker)
            self.web.worker = None
        if listen != self._listen:
            self._bind(codex)
            if self._listener and is_fixed:
                self.log(f"the gateway is at {codex.vessel.url}/v1; `lychd token` prints its key")
        self._generation, self.trouble = active, self.trouble if listen != self._listen else None
        # With no entity, it costs nothing until the Magus first looks.
        if self._listener and (is_fixed or select.select([self._listener], [], [], 0)[0]):
            self.web.start(self._serve, self._not_inherited)
        if codex.entity.enable:
            self.ticks.start(self._tick, self.private)

    def _unbind(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = self._listen = None

    def _bind(self, codex: Resident) -> None:
        self._unbind()
        try:
            self._listener = address.listener(self.current.home, codex)
            self._listen = codex.vessel.listen, address.is_fixed(codex)
        except OSError as error:
            address.forget(self.current.home)
            if not self._leaving:  # which may still have the port
                self.trouble = LychdError(
                    f"The gateway cannot listen at {codex.vessel.listen}: {error.strerror}.",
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
        self._unbind()
        for worker in filter(None, (self.web.worker, self.ticks.worker)):
            worker.terminate()

    def wait(self) -> None:
        deadline = time.monotonic() + PATIENCE
        for worker in self._workers:
            worker.await_end(max(deadline - time.monotonic(), 0))
