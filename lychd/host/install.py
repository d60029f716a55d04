"""Hand a home to systemd, and take it back. The body is afterwards as it was: up or down."""

import os
import re
from dataclasses import replace
from pathlib import Path

import platformdirs

from lychd import known_good, secrets, service
from lychd.body import Body
from lychd.codex import Codex
from lychd.cycle import recover
from lychd.home import Home
from lychd.host import (
    account,
    containers,
    environment,
    old_unit,
    record,
    systemctl,
    unit_files,
    units,
)
from lychd.host.record import Hosting
from lychd.host.runner import Units
from lychd.reactor import client
from lychd.reactor.intents import Intent
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError

_KINDS = ("control", "process", "socket", containers.PROBE)
_FIXED = ("system", "name", "folder", "user", "unit")  # until the next `uninstall`


def install(vessel: Vessel, system: bool | None) -> Hosting:
    home = vessel.home
    with service.in_turn(vessel):
        recover(vessel, must_settle=False)
        codex, before = home.codex(), Hosting.of(home)
        hosting = _plan(home, codex, before, system)
        variables = environment.gather(home, codex)
        _check(vessel, codex, hosting, before)
        if before:
            _write(vessel, hosting, variables)
            systemctl.call(hosting, "try-restart", hosting.reactor)  # the body runs on
        else:
            _move_in(vessel, hosting, variables)
        systemctl.call(hosting, "start", hosting.inbox, hosting.reactor)
    if home.is_itself:  # the body is the Vessel, which then has no other unit
        return hosting
    try:
        systemctl.call(hosting, "restart", hosting.vessel)
    except LychdError as error:
        error.message = f"The units are installed, but the Vessel did not start. {error.message}"
        raise
    return hosting


def _plan(home: Home, codex: Codex, before: Hosting | None, system: bool | None) -> Hosting:
    if system is None:
        system = before.system if before else os.geteuid() == 0
    if (system and os.geteuid() != 0) or home.root.stat().st_uid != os.geteuid():
        raise LychdError(
            "System units need root, and a home that root made; user units need the home's owner.",
            f"As the owner of {home.root}, run `lychd host install --user`.",
        )
    slug = re.sub(r"[^a-z0-9]+", "-", home.root.name.lower())[:16].strip("-") or "home"
    name = "lychd-" + (codex.host.name or f"{slug}-{files.digest(str(home.root))[:8]}")
    own_runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}"
    hosting = Hosting(
        **(before and before.model_extra) or {},
        home=home.root,
        name=name,
        system=system,
        folder=Path("/etc" if system else platformdirs.user_config_dir())
        / ("systemd/system" if system else "systemd/user"),
        runtime=Path("/run" if system else own_runtime),
        python=known_good.python(home.root),
        unit=codex.host.unit or "",
        after=tuple(codex.host.after),
    )
    try:
        systemctl.call(hosting, "show", "--property=Version")
    except LychdError as error:
        error.hint = (
            "System units need a host that booted with systemd. User units need the user's own "
            "systemd, which a login or `loginctl enable-linger` starts. Nothing was changed."
        )
        raise
    if system and not home.is_itself:
        known = codex.host.user or (before and before.user)
        hosting.user = known or (hosting.unit and old_unit.user(hosting)) or name
    elif codex.host.user:
        raise LychdError(
            "`user` under [host] needs system units, and a body other than LychD.",
            "Remove it, or pass --system.",
        )
    return hosting


def _check(vessel: Vessel, codex: Codex, hosting: Hosting, before: Hosting | None) -> None:
    """All that can be refused while the body still runs."""
    home, body = vessel.home, Body.of(vessel.home)
    for key in _FIXED:
        if before and getattr(before, key) != getattr(hosting, key):
            raise LychdError(
                f"This home is installed with {key} = {str(getattr(before, key)).lower()!r}.",
                "To change that, run `lychd host uninstall` first.",
            )
    unit_files.require_free(home, hosting, "control", units.control(home, hosting))
    if hosting.unit and not before:
        old_unit.require_fit(hosting, codex)
        if vessel.has_started and systemctl.is_running(hosting, hosting.unit):
            raise LychdError(
                f"{hosting.unit} is running, though the body has moved into this home.",
                "Stop it, and retry.",
            )
    if hosting.user:
        account.require_access(body, account.create(hosting.user))
    unit_files.require_free(home, hosting, "process", _runner(vessel, hosting).files(body))
    if codex.forge.container:
        containers.podman(hosting, replace(body, codex=codex))


def _move_in(vessel: Vessel, hosting: Hosting, variables: dict[str, str]) -> None:
    was_up = _stop(vessel)
    try:
        _write(vessel, hosting, variables)
        if was_up:
            vessel.progress("starting the body under systemd")
            service.ask(vessel, Intent(kind="INTENT_START"))
    except LychdError as error:
        _remove(vessel, hosting)
        if was_up:
            service.ask(vessel, Intent(kind="INTENT_START"))
        error.hint = f"{error.hint} Nothing is installed, and the body is as it was.".strip()
        raise


def _write(vessel: Vessel, hosting: Hosting, variables: dict[str, str]) -> None:
    home = vessel.home
    hosting.save(home)  # first, so that `uninstall` finds whatever a crash leaves
    if (link := unit_files.root(home, hosting)) != home.root:
        files.link(link, home.root)
    environment.write(home, variables)
    unit_files.apply(home, hosting, "control", control := units.control(home, hosting))
    systemctl.call(hosting, "enable", *control)
    if vessel.has_started:  # until then, the operator's own unit runs the old service
        _runner(vessel, hosting).install(Body.of(home))


def uninstall(vessel: Vessel) -> list[str]:
    """Returns the names of the files that were removed."""
    if not (hosting := Hosting.of(vessel.home)):
        return []
    with service.in_turn(vessel):
        has_reactor = hosting.reactor in unit_files.owned(vessel.home, hosting, "control")
        if has_reactor:
            recover(vessel, must_settle=False)
        if hosting.unit and vessel.has_started:
            old_unit.require_disabled(hosting)
        if vessel.journal.fact("up") and Body.of(vessel.home).codex.forge.container:
            raise LychdError(
                "The body runs in a container, and cannot go on without its units.",
                "Run `lychd down` first; or, to keep it up, set `container = false` under [forge] "
                "and run `lychd evolve`. Nothing was changed.",
            )
        if vessel.journal.fact("up"):
            secrets.of(Body.of(vessel.home))  # from here on, they come from this shell
        removed = installed(vessel.home, hosting)
        _remove(vessel, hosting)
        if vessel.journal.fact("up"):
            vessel.progress("starting the body without systemd")
            service.ask(vessel, Intent(kind="INTENT_START"))
    return removed


def installed(home: Home, hosting: Hosting) -> list[str]:
    return sorted(name for kind in _KINDS for name in unit_files.owned(home, hosting, kind))


def _remove(vessel: Vessel, hosting: Hosting) -> None:
    home, runner = vessel.home, _runner(vessel, hosting)
    if control := unit_files.owned(home, hosting, "control"):
        systemctl.call(hosting, "disable", "--now", *control)
    runner.stop(Body.of(home))
    runner.hold(None)
    names = [*map(unit_files.unit_of, installed(home, hosting))]
    states = systemctl.show(hosting, names, "ActiveState")
    if failed := [unit["Id"] for unit in states if unit["ActiveState"] == "failed"]:
        systemctl.call(hosting, "reset-failed", *failed)  # or systemd would go on listing them
    for kind in _KINDS:
        unit_files.apply(home, hosting, kind, {})
    if (link := unit_files.root(home, hosting)) != home.root:
        link.unlink(missing_ok=True)
    for path in (hosting.permits, environment.file(home), record.file(home)):
        files.remove(path)


def _stop(vessel: Vessel) -> bool:
    """End the Reactor that runs without systemd. Returns whether the body was up."""
    was_up = bool(vessel.journal.fact("up"))
    if was_up:
        vessel.progress("stopping the body")
    service.ask(vessel, Intent(kind="INTENT_STOP"))
    client.await_gone(vessel.home)
    return was_up


def _runner(vessel: Vessel, hosting: Hosting) -> Units:
    return Units(vessel.home, hosting, lambda name, text: vessel.journal.log(None, name, text))
