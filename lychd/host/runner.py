"""Run the body's processes as units, each in a cgroup of its own, apart from the Reactor's."""

import os
from collections.abc import Callable, Iterator

import psutil

from lychd.body import Body
from lychd.home import Home
from lychd.host import account, process_unit, systemctl, unit_files, units
from lychd.host.record import Hosting
from lychd.reactor import processes
from lychd.reactor.warm import Waiting
from lychd_base import files
from lychd_base.errors import LychdError

_STATE = ("ActiveState", "SubState", "InvocationID", "ExecMainCode", "ExecMainStatus", "Job")


class Units:
    def __init__(self, home: Home, hosting: Hosting, log: Callable[[str, str], None]) -> None:
        self.home, self.hosting, self.log = home, hosting, log
        self.apart = ""  # where a container is to listen instead of on the held socket
        self.names: dict[str, str] = {}  # process: its unit
        self.runs: dict[str, str] = {}  # process: systemd's id of the run that was last seen
        self.reported: dict[str, str] = {}
        self._seen: list[psutil.Process] = []  # all of the body's, when they were last well

    def adopt(self, body: Body) -> bool:
        self._name(body)
        permits = (process_unit.permit_file(self.hosting, unit) for unit in self.names.values())
        if all(permit.exists() for permit in permits) and not self.died():
            return True
        self.names = {}
        return False

    def _name(self, body: Body) -> None:
        each = body.codex.body.processes
        self.names = {process: process_unit.name(self.hosting, body, process) for process in each}
        self.runs, self._seen = {}, []

    def hold(self, address: str | None) -> None:
        wanted = units.listening(self.hosting, address) if address else {}
        present = unit_files.owned(self.home, self.hosting, "socket")
        if present and present != wanted:
            systemctl.call(self.hosting, "stop", *present)
        if present or wanted:
            unit_files.apply(self.home, self.hosting, "socket", wanted)
        if wanted:
            try:
                systemctl.call(self.hosting, "start", self.hosting.socket)
            except LychdError as error:
                raise LychdError(
                    f"systemd could not listen on {address}; the port may be in use.", error.hint
                ) from None

    def install(self, body: Body) -> None:
        """Have the unit files match a generation, whose processes may differ from the last's."""
        unit_files.apply(self.home, self.hosting, "process", self.files(body))

    def files(self, body: Body) -> dict[str, str]:
        each = body.codex.body.processes
        return dict(process_unit.render(self.hosting, body, process) for process in each)

    def start_ahead(self, body: Body) -> list[Waiting]:
        """None: both generations have the same units."""
        return []

    def start(self, body: Body) -> None:
        self.install(body)
        self.home.ask.parent.mkdir(exist_ok=True)  # podman mounts only what exists
        self._name(body)
        self.hosting.permits.mkdir(0o700, parents=True, exist_ok=True)
        for process, unit in self.names.items():
            permit = files.staging(path := process_unit.permit_file(self.hosting, unit))
            permit.touch(0o600)
            permit.write_text(process_unit.permit(body, process, self.apart))
            if body.codex.forge.container and (user := account.of(self.home)):
                os.chown(permit, user.pw_uid, user.pw_gid)  # it is read within the container
            files.publish(permit, path)
        systemctl.call(self.hosting, "start", "--no-block", *self.names.values())

    def stop(self, body: Body) -> None:
        for permit in self.hosting.permits.glob("*"):  # the folder stays, hidden from the body
            permit.unlink()
        present = [*map(unit_files.unit_of, unit_files.owned(self.home, self.hosting, "process"))]
        states = systemctl.show(self.hosting, present, "ActiveState", "Job")
        # Not the others: it is an error to stop a unit that the operator has deleted.
        if busy := [one["Id"] for one in states if one["ActiveState"] != "inactive" or one["Job"]]:
            systemctl.call(self.hosting, "stop", *busy)
        processes.stop(self.home, body.codex.body.stop_timeout)
        self.names = {}

    def died(self) -> str | None:
        return next(iter(self._deaths().values()), None)

    def _deaths(self) -> dict[str, str]:
        if self._seen and all(map(processes.is_alive, self._seen)):
            return {}  # to ask systemd takes a process, and time from a body that is starting
        found = processes.find(self.home)  # first, so that no death falls in between
        deaths = dict(self._ask_for_deaths())
        self._seen = [*found] if not deaths and {*found.values()} == self.names.keys() else []
        return deaths

    def _ask_for_deaths(self) -> Iterator[tuple[str, str]]:
        states = systemctl.show(self.hosting, [*self.names.values()], *_STATE)
        for process, state in zip(self.names, states, strict=True):
            run = state["InvocationID"]
            is_up = state["ActiveState"] == "active" or state["SubState"].startswith("start")
            if is_up and run != self.runs.setdefault(process, run):
                yield process, f"{process} ended, and systemd started it again"
            elif is_up or (state["Job"] and process not in self.runs):  # it awaits its turn
                continue
            elif state["ExecMainCode"] == str(os.CLD_EXITED):
                yield process, f"{process} exited with status {state['ExecMainStatus']}"
            else:
                yield process, f"{process} is not running (see `systemctl status {state['Id']}`)"

    def tend(self, body: Body) -> float | None:
        """systemd does the restarting. The journal gets the first of a row of deaths."""
        deaths = self._deaths()
        for process, death in deaths.items():
            self.runs.pop(process, None)
            if process not in self.reported:
                self.log("crash", death)
        self.reported = deaths
        return None
