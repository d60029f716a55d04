"""The unit that runs one process of the body, and the permit without which it does not start."""

import json
import re
from pathlib import Path

from lychd import quadlet
from lychd.body import Body
from lychd.host import units
from lychd.host.record import Hosting
from lychd.host.unit_files import DROP_IN, literal, python, quoted, root
from lychd.reactor import live, processes
from lychd_tomb.inside import health, launch

# Whatever would still run the old checkout, or judge the launcher as if it were the old daemon.
_UNSET = (
    "ExecCondition ExecStartPre ExecStart ExecStartPost ExecReload ExecStop ExecStopPost "
    "WorkingDirectory PIDFile User Group Environment EnvironmentFile"
)
_RESET = "DynamicUser=no RemainAfterExit=no WatchdogSec=0 KillSignal=SIGTERM"


def name(hosting: Hosting, body: Body, process: str) -> str:
    if hosting.unit and process == next(iter(body.codex.body.processes)):
        return hosting.unit
    plain = re.sub(rb"[^\w.-]", lambda byte: b"\\x%02x" % byte[0][0], process.encode())
    return f"{hosting.name}-run-{plain.decode()}.service"


def permit_file(hosting: Hosting, unit: str) -> Path:
    return hosting.permits / (unit.replace("\\", "+") + ".json")  # podman mounts no backslash


def render(hosting: Hosting, body: Body, process: str) -> tuple[str, str]:
    """The file's name and text. Commands and variables are in the permit, and never in here."""
    unit = name(hosting, body, process)
    if body.codex.forge.container:
        file = f"{unit.removesuffix('.service')}.container"
        return file, in_container(hosting, body, process, unit)
    about, service = _shared(hosting, body, process, unit)
    launcher = python(hosting, "lychd.host.launcher", permit_file(hosting, unit))
    service = ["Type=notify", f"ExecStart={launcher}", *service]
    if unit == hosting.unit:
        unit = f"{unit}.d/{DROP_IN}"
        service = [*(f"{key}=" for key in _UNSET.split()), *_RESET.split(), *service]
        if hosting.system:
            service.append(f"ReadWritePaths={quoted(root(body.home, hosting))}")
    return unit, _text(Unit=about, Service=service)


def in_container(hosting: Hosting, body: Body, process: str, unit: str) -> str:
    """The text of a `.container` file, of which Quadlet makes that unit."""
    about, service = _shared(hosting, body, process, unit)
    log = literal(live.log_file(body.home, process))
    return _text(
        Unit=about,
        Container=quadlet.container(hosting, body, process, permit_file(hosting, unit)),
        # The variables are podman's own, which tell it where its images are.
        Service=[*service, units.variables(body.home, hosting), f"StandardError=append:{log}"],
        Quadlet=["DefaultDependencies=false"],  # it pulls nothing, so need not wait to be online
    )


def _shared(hosting: Hosting, body: Body, process: str, unit: str) -> tuple[list[str], list[str]]:
    """Of [Unit] and [Service], with or without a container."""
    about = [
        *([] if unit == hosting.unit else [f"Description=Process {process} of {hosting.name}"]),
        f"ConditionPathExists={literal(permit_file(hosting, unit))}",
        f"Before={hosting.reactor}",  # at shutdown it goes first, and sees no process fail
        f"After={' '.join(['network.target', *hosting.after])}",
        "StartLimitIntervalSec=0",
    ]
    service = [
        *([f"Sockets={hosting.socket}"] if live.gets_socket(body, process) else []),
        "Restart=always",
        "RestartSec=1",
        "TimeoutStartSec=infinity",  # the Reactor is the judge of that
        f"TimeoutStopSec={body.codex.body.stop_timeout + 10:.0f}",
        "KillMode=mixed",
    ]
    return about, service


def _text(**sections: list[str]) -> str:
    return "\n".join("\n".join([f"[{title}]", *lines, ""]) for title, lines in sections.items())


def permit(body: Body, process: str, apart: str = "") -> str:
    """What the launcher, or the image, is to start. It holds the body's secrets."""
    if body.codex.forge.container:
        return quadlet.permit(body, process, apart)
    settings, has_socket = body.codex.body, live.gets_socket(body, process)
    argv = launch.shell(settings.processes[process], with_socket=has_socket)
    is_asked = process == next(iter(settings.processes)) and health.is_url(settings.health)
    return json.dumps({
        "root": str(body.home.root),
        "name": process,
        "argv": [*map(str, live.command_line(body, argv, *processes.mark(body.home, process)))],
        "env": live.variables(body),
        "log": str(live.log_file(body.home, process)),
        "has_socket": has_socket,
        "health": settings.health if is_asked else "",
        "stop_timeout": settings.stop_timeout,
    })  # fmt: skip
