"""Commands that hand the body to systemd."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lychd.cli.common import Json, open_vessel, report

if TYPE_CHECKING:
    from lychd.host.record import Hosting

app = typer.Typer()
host = typer.Typer(help="Have systemd run this home, or no longer.", rich_markup_mode=None)
app.add_typer(host, name="host")


def _listed(hosting: "Hosting", names: list[str]) -> list[str]:
    return [f"  {hosting.quadlets / n if n.endswith('.container') else n}" for n in names]


@host.command()
def install(
    system: Annotated[
        bool | None,
        typer.Option(
            "--system/--user",
            help="System units, with a user for the body, or your own. Default: system for root.",
            show_default=False,
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Write and start units for the daemon, the Reactor and `lychd serve`.

    A daemon that is running is restarted, once.
    """
    from lychd.host import environment
    from lychd.host.install import install, installed

    vessel = open_vessel()
    hosting = install(vessel, system)
    names, is_up = installed(vessel.home, hosting), bool(vessel.journal.fact("up"))
    notes = [f"The body runs as the user {hosting.user}."] if hosting.user else []
    if kept := sorted({s.env for s in vessel.home.codex().secrets.values() if s.env}):
        notes.append(f"The values of {', '.join(kept)} are in {environment.file(vessel.home)}.")
    if not (hosting.system or Path("/var/lib/systemd/linger", getpass.getuser()).exists()):
        notes.append("To have it start at boot and outlast a logout: `loginctl enable-linger`.")
    if hosting.unit and not vessel.has_started:
        notes.append(f"{hosting.unit} is untouched until `lychd up` stops and repoints it.")
    lines = [f"Installed in {hosting.folder}:", *_listed(hosting, names), *notes]
    lines.append("The body is up." if is_up else "`lychd up` starts the body.")
    document = {"system": hosting.system, "folder": hosting.folder, "units": names}
    report(document | {"user": hosting.user or None, "running": is_up, "notes": notes}, lines)


@host.command()
def uninstall(json: Json = False) -> None:
    """Remove this home's units. A daemon that is running is restarted without systemd.

    One that runs in a container must be down first.
    """
    from lychd.host.install import uninstall
    from lychd.host.record import Hosting

    vessel = open_vessel()
    hosting = Hosting.of(vessel.home)
    names, is_up = uninstall(vessel), bool(vessel.journal.fact("up"))
    lines = ["Nothing is installed for this home."]
    if hosting:
        lines = [f"Removed from {hosting.folder}:", *_listed(hosting, names)]
        lines += [f"The user {hosting.user} stays, and owns the data."] if hosting.user else []
        lines += ["The body is up, and nothing will start it after a reboot."] if is_up else []
    report({"removed": names, "running": is_up}, lines)
