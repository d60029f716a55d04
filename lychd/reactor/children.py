"""Run the body's processes as children of the Reactor."""

import socket
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import psutil

from lychd.body import Body
from lychd.reactor import live, processes
from lychd.reactor.warm import Waiting
from lychd_base.errors import LychdError
from lychd_tomb.inside import held, launch

FIRST_DELAY, LONGEST_DELAY = 0.25, 60.0


@dataclass(frozen=True)
class Inherited:
    """A child that an older Reactor started in this same process."""

    process: psutil.Process

    def poll(self) -> int | None:
        try:
            return int(self.process.wait(0) or 0)
        except psutil.TimeoutExpired:
            return None

    def wait(self) -> None:
        self.process.wait()


@dataclass
class Child:
    process: "subprocess.Popen[bytes] | Inherited"
    delay: float = FIRST_DELAY
    born: float = field(default_factory=time.monotonic)
    due: float | None = None  # when to restart it, once it has died


class Children:
    def __init__(self, log: Callable[[str, str], None]) -> None:
        self.log = log
        self.children: dict[str, Child] = {}
        self.waiting: dict[str, Waiting] = {}
        self.address: str | None = None
        self.socket: socket.socket | None = None

    def adopt(self, body: Body) -> bool:
        """Only its own children, since only a parent learns how a process ends."""
        own = psutil.Process().children()
        found = {name: one for one, name in processes.find(body.home).items() if one in own}
        if found.keys() == body.codex.body.processes.keys() and not body.codex.body.listen:
            self.children = {name: Child(Inherited(one)) for name, one in found.items()}
        return bool(self.children)

    def hold(self, address: str | None) -> None:
        if address == self.address:
            return
        if self.socket:
            self.socket.close()
        self.address = self.socket = None
        try:
            self.address, self.socket = address, launch.listen(address) if address else None
        except (OSError, OverflowError) as error:
            raise LychdError(f"Could not listen on {address}: {error}.") from None

    def start_ahead(self, body: Body) -> list[Waiting]:
        self.waiting = {}
        for name, command in body.codex.body.processes.items():
            if live.gets_socket(body, name) and body.codex.body.listen != self.address:
                continue  # it would keep the old socket open, and the port with it
            log = live.log_file(body.home, name)
            if waiting := Waiting.start(body, name, command, log, self._given(body, name)):
                self.waiting[name] = waiting
        return [*self.waiting.values()]

    def _given(self, body: Body, name: str) -> socket.socket | None:
        return self.socket if live.gets_socket(body, name) else None

    def start(self, body: Body) -> None:
        for name in body.codex.body.processes:
            self.children[name] = self._launch(body, name)

    def _launch(self, body: Body, name: str) -> Child:
        command = body.codex.body.processes[name]
        if given := self._given(body, name):
            held.reset(given)
        waiting = self.waiting.pop(name, None)
        if waiting and (process := waiting.release(body, command, given)):
            return Child(process)
        argv = launch.shell(command, with_socket=given is not None)
        # A file, not a pipe: the body must not depend on the Reactor staying alive.
        with live.log_file(body.home, name).open("ab") as log:
            return Child(
                live.start(body, name, argv, stdout=log, stdin=given or subprocess.DEVNULL)
            )

    def stop(self, body: Body) -> None:
        patience = body.codex.body.stop_timeout
        first = next(iter(self.children.values()), None)
        if self.socket and first and first.process.poll() is None:
            with held.paused(self.socket):
                processes.stop(body.home, patience, parents_first=True)
        else:
            processes.stop(body.home, patience)
            if self.socket:
                held.reset(self.socket)
        for child in self.children.values():
            child.process.wait()
        self.children = {}

    def died(self) -> str | None:
        for name, child in self.children.items():
            if (code := child.process.poll()) is not None:
                return f"{name} exited with status {code}"
        return None

    def tend(self, body: Body) -> float | None:
        """Restart what has died, later each time."""
        for name, child in self.children.items():
            if child.due is None and (code := child.process.poll()) is not None:
                if time.monotonic() - child.born > LONGEST_DELAY:
                    child.delay = FIRST_DELAY
                self.log("crash", f"{name} exited with status {code}; restart in {child.delay:g} s")
                processes.stop(body.home, body.codex.body.stop_timeout, only=name)
                child.due = time.monotonic() + child.delay
            if child.due is not None and time.monotonic() >= child.due:
                delay = min(2 * child.delay, LONGEST_DELAY)
                try:
                    self.children[name] = self._launch(body, name)
                    self.children[name].delay = delay
                except (LychdError, OSError) as error:
                    self.log("crash", f"{name} could not be restarted: {error}")
                    child.delay, child.due = delay, time.monotonic() + delay
        due = [child.due for child in self.children.values() if child.due is not None]
        return max(0, min(due) - time.monotonic()) if due else None
