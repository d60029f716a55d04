"""The unit that runs one process of the body, and the permit without which it does not start."""

import json
import re
from pathlib import Path

from lychd.body import Body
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
    return hosting.permits / f"{unit}.json"


def render(hosting: Hosting, body: Body, process: str) -> tuple[str, str]:
    """The file's name and text. Commands and variables are in the permit, and never in here."""
    unit = name(hosting, body, process)
    about = [
        f"ConditionPathExists={literal(permit_file(hosting, unit))}",
        f"Before={hosting.reactor}",  # at shutdown it goes first, and sees no process fail
        f"After={' '.join(['network.target', *hosting.after])}",
        "StartLimitIntervalSec=0",
    ]
    service = [
        "Type=notify",
        f"ExecStart={python(hosting, 'lychd.host.launcher', permit_file(hosting, unit))}",
        *([f"Sockets={hosting.socket}"] if live.gets_socket(body, process) else []),
        "Restart=always",
        "RestartSec=1",
        "TimeoutStartSec=infinity",  # the Reactor is the judge of that
        f"TimeoutStopSec={body.codex.body.stop_timeout + 10:.0f}",
        "KillMode=mixed",
    ]
    if unit == hosting.unit:
        unit = f"{unit}.d/{DROP_IN}"
        service = [*(f"{key}=" for key in _UNSET.split()), *_RESET.split(), *service]
        if hosting.system:
            service.append(f"ReadWritePaths={quoted(root(body.home, hosting))}")
    else:
        about.insert(0, f"Description=Process {process} of {hosting.name}")
    return unit, "\n".join(["[Unit]", *about, "", "[Service]", *service, ""])


def permit(body: Body, process: str) -> str:
    """What the launcher is to start. It holds the body's secrets."""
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
