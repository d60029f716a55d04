"""Commands for the extensions of the daemon and of the Vessel."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lychd.cli.common import Json, open_vessel, report
from lychd.cli.homes import Branch, Signers, Tags, following

if TYPE_CHECKING:
    from lychd.codex import Codex
    from lychd.home import Home

app = typer.Typer()
extension = typer.Typer(help="Add, remove, list and begin plugins for the daemon or for LychD.")
app.add_typer(extension, name="extension")


def listed(home: "Home", codex: "Codex") -> list[dict[str, Any]]:
    from lychd.codex import CORE

    named, active = codex.extensions, home.active().manifest.sources
    states = {(True, True): "active", (True, False): "added", (False, True): "removed"}
    return [
        {
            "name": name,
            "active": name in active,
            "state": states[name in named, name in active]
            + ("" if name in named and name in active else " as of the next promotion"),
            "folder": home.local(name).folder,
        }
        for name in sorted({*named, *active} - {CORE})
    ]


@extension.command("add")
def add(
    source: Annotated[
        str, typer.Argument(metavar="PATH_OR_URL", help="Its sources, or their git URL.")
    ],
    name: Annotated[str | None, typer.Option(help="Default: the folder's or repository's.")] = None,
    branch: Branch = None,
    tags: Tags = None,
    signers: Signers = None,
    json: Json = False,
) -> None:
    """Copy in a repository, a folder or one file. It is active after the next promotion.

    A published plugin that you do not change needs only its name under `requires` in the Codex.
    """
    from lychd.codex.upstream import signers_in
    from lychd.setup import extensions

    vessel, keys = open_vessel(), signers_in(signers) if signers else ()
    name, notes = extensions.add(vessel, source, name, following(branch, tags), keys)
    folder = vessel.home.local(name).folder
    lines = [f"Added {name}, in {folder}.", *notes, "Run `lychd evolve` to verify and activate it."]
    report({"name": name, "folder": folder, "notes": notes}, lines)


@extension.command("remove")
def remove(name: str, json: Json = False) -> None:
    """Leave an extension out of the next generation. Its repository is kept."""
    from lychd.setup import extensions

    extensions.remove(open_vessel(), name)
    report({"name": name}, [f"Removed {name} from the Codex. Run `lychd evolve` to stop using it."])


@extension.command("list")
def list_(json: Json = False) -> None:
    """List the extensions, and whether each is active. The Vessel's enabled ones are tried."""
    from lychd.entity.context import command_host
    from lychd.entity.examine import look

    host = command_host()
    found = listed(open_vessel().home, host.home.codex()) if host.home.has_body else []
    faults = {name: look(host, name).fault for name in host.enabled}
    idle = sorted(host.found.keys() - faults.keys())
    lines = [f"{one['name']}: {one['state']}, in {one['folder']}" for one in found]
    lines = lines or ["None has been added."]
    lines += [
        f"{name}: enabled in the Vessel" + (f", and FAILING. {fault}" if fault else "")
        for name, fault in faults.items()
    ]
    lines += [f"Not enabled in the Vessel: {', '.join(idle)}."] if idle else []
    hosted = [
        {"name": name, "enabled": name in faults, "fault": faults.get(name, "")}
        for name in (*faults, *idle)
    ]
    report({"extensions": found, "vessel": hosted}, lines)


@extension.command()
def new(
    ctx: typer.Context,
    name: str,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: NAME.")] = None,
    json: Json = False,
) -> None:
    """Write a working extension of the Vessel (LychD's trusted process), with a test."""
    from lychd.entity.context import command_host
    from lychd.setup import new_extension

    root, folder = ctx.find_root(), (folder or Path(name)).resolve()
    commands = root.command.list_commands(root)  # type: ignore[attr-defined]
    new_extension.write(name, folder, [*commands, *command_host().found])
    lines = [
        f"Wrote {folder}.",
        f"Next: `lychd extension add {folder}`, `lychd evolve` and `lychd approve`; then add "
        f'"{name}" to `enable` under [entity] in the Codex, and try `lychd {name} --help`.',
    ]
    report({"name": name, "folder": folder}, lines)
