"""Whether this host can run a body in containers. All of it is asked while the service runs."""

import re
from pathlib import Path

from lychd import images, quadlet
from lychd.body import Body
from lychd.codex import Codex
from lychd.home import Home
from lychd.host import environment, process_unit, systemctl, unit_files
from lychd.host.record import Hosting
from lychd_base.errors import LychdError
from lychd_base.programs import Result, run

PROBE = "probe"  # the kind of a file that is there only to see what systemd makes of it


def require_host(home: Home, codex: Codex) -> None:
    if not codex.forge.container:
        return
    if home.is_itself:
        raise LychdError("LychD cannot be its own body in a container.", "Remove `container`.")
    if not (hosting := Hosting.of(home)):
        raise LychdError(
            "`container` under [forge] needs systemd, and no units are installed.",
            "Run `lychd host install`, and retry.",
        )
    if hosting.unit:
        raise LychdError(
            "This home was installed with a `unit`, which rules out `container` under [forge].",
            "Run `lychd host uninstall`, then `lychd host install`, and retry.",
        )


def podman(hosting: Hosting, body: Body) -> Path:
    """The one that the units will call. Only systemd knows if it has a Quadlet that takes them."""
    name = f"{hosting.name}-{PROBE}.container"
    unit, process = unit_files.unit_of(name), next(iter(body.codex.body.processes), "body")
    text = process_unit.in_container(hosting, body, process, unit)  # never given a permit
    try:
        unit_files.apply(body.home, hosting, PROBE, {name: text})
        program = _called_by(hosting, unit)
    finally:
        unit_files.apply(body.home, hosting, PROBE, {})
    if not program:
        raise LychdError(
            f"systemd makes no service of a Quadlet file in {hosting.quadlets}: podman's Quadlet "
            "generator is missing, or too old.",
            "Install podman 5 or later, with its systemd generators, and retry.",
        )
    if not program.is_file():
        raise LychdError(
            f"Quadlet calls podman as {program}, which does not exist.",
            "Install podman 5 or later, and retry.",
        )
    return program


def _called_by(hosting: Hosting, unit: str) -> Path | None:
    [made] = systemctl.show(hosting, [unit], "ExecStart")
    return Path(found[1]) if (found := re.search(r"path=(.*?) ; argv", made["ExecStart"])) else None


def require_reachable_data(hosting: Hosting, body: Body) -> None:
    """What a link leads to is not mounted for it: the body could aim one anywhere."""
    shown = [mount.source.resolve() for mount in quadlet.mounts(hosting, body)]
    for path in shown:
        if not (path.exists() or path.is_relative_to(body.home.root)):
            raise LychdError(
                f"{path} does not exist, so it cannot be mounted in the body's container.",
                "Create it, or correct the path under [phylactery].",
            )
    for path in body.home.stores([*body.codex.linked, *body.stores]).values():
        if not any(map(path.resolve().is_relative_to, shown)):
            raise LychdError(
                f"{path} leads to {path.resolve()}, which the body's container would not have.",
                f"Move that into {body.home.data}, or list its folder as `also` in [phylactery].",
            )


def require_image(hosting: Hosting, body: Body, program: Path) -> None:
    """The engine that built it may be Docker, or another user's podman."""
    name = images.name(body.home, body.generation.number)
    if (done := _look_for_image(hosting, body, program)).code:
        raise LychdError(
            f"{program}, which runs the body, does not find the image {name}. {done.err}".strip(),
            "`engine` under [forge] must be the socket of that podman, and of this user. If your "
            "CONTAINERS_* variables have changed, run `lychd host install` again.",
        )


def can_start(hosting: Hosting, body: Body) -> bool:
    """Whether the installed unit has its podman and its image. This writes nothing."""
    unit = process_unit.name(hosting, body, next(iter(body.codex.body.processes)))
    program = _called_by(hosting, unit)
    return bool(program and program.is_file() and not _look_for_image(hosting, body, program).code)


def _look_for_image(hosting: Hosting, body: Body, program: Path) -> Result:
    told = environment.read(body.home)
    told |= {} if hosting.system else {"XDG_RUNTIME_DIR": str(hosting.runtime)}
    name = images.name(body.home, body.generation.number)
    return run([program, "image", "exists", name], env=told, check=False)
