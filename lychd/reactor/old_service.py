"""The service that ran the daemon before LychD did."""

from collections.abc import Mapping
from pathlib import Path

from lychd.body import Body
from lychd.host import old_unit, systemctl, unit_files
from lychd.host.record import Hosting
from lychd.host.runner import Units
from lychd.reactor import processes
from lychd.reactor.work import Switch
from lychd_base.errors import LychdError
from lychd_tomb.inside import health

_WAS_RUNNING = "old unit was running"


def require_stopped(body: Body, moves: Mapping[str, str]) -> None:
    """A unit that the Codex names may still run: `retire` will stop it, and look again."""
    hosting = Hosting.of(body.home)
    if body.codex.host.unit and not (hosting and hosting.unit):
        raise LychdError(
            f"The Codex names the unit {body.codex.host.unit}, and no units are installed.",
            "Run `lychd host install`, then `lychd up` again.",
        )
    if not (hosting and hosting.unit):
        _require_gone(body, moves)


def _require_gone(body: Body, moves: Mapping[str, str]) -> None:
    check = body.codex.body.health
    paths = [*map(Path, moves.values()), *body.stores.values()]
    if users := processes.others_using(paths, *body.home.adopted()):
        sign = f"process {', '.join(users)}"
    elif health.is_url(check) and health.ask(check) is None:
        sign = f"{check} answers"
    else:
        return
    raise LychdError(
        f"The old service seems to be running still: {sign}.",
        "Stop it, then run `lychd up` again. No data was moved.",
    )


def _to_retire(switch: Switch) -> Hosting | None:
    hosting = Hosting.of(switch.home)
    return hosting if hosting and hosting.unit and not switch.journal.fact("started") else None


def check(switch: Switch) -> None:
    if not switch.journal.fact("started"):
        require_stopped(switch.new, switch.cycle.handover)
    if hosting := _to_retire(switch):
        old_unit.require_fit(hosting, switch.new.codex)
        switch.journal.set_fact(_WAS_RUNNING, systemctl.is_running(hosting, hosting.unit))


def was_running(switch: Switch) -> bool:
    return bool(_to_retire(switch) and switch.journal.fact(_WAS_RUNNING))


def retire(switch: Switch) -> None:
    """Stop the operator's unit in its own way. Once repointed, no reboot starts the old code."""
    if hosting := _to_retire(switch):
        switch.tell(f"stopping and repointing {hosting.unit}")
        systemctl.call(hosting, "stop", hosting.unit)
        Units(switch.home, hosting, switch.supervisor.log).install(switch.new)
        _require_gone(switch.new, switch.cycle.handover)


def reinstate(switch: Switch) -> None:
    if not (hosting := _to_retire(switch)):
        return
    switch.supervisor.runner.hold(None)  # the old service binds the port itself
    unit_files.apply(switch.home, hosting, "process", {})
    systemctl.call(hosting, "daemon-reload")  # a crash may have come just before it
    if was_running(switch):
        switch.tell(f"starting {hosting.unit} again, as it was")
        try:
            systemctl.call(hosting, "start", hosting.unit)
            told = f"{hosting.unit} runs the old checkout again."
        except LychdError as error:
            told = f"The old service is DOWN: {error.message}"
        switch.cycle.hint = f"{switch.cycle.hint} {told}".strip()
