"""What the command line tells of the Vessel's extensions, and the command that begins one."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lychd.cli import requests as views
from lychd.cli.common import Json, report
from lychd.cli.homes import extension

if TYPE_CHECKING:
    from lychd.journal import Journal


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


def installed() -> list[dict[str, Any]]:
    """Each extension that the Vessel could load or is told to; those enabled are tried."""
    from lychd.entity.context import command_host
    from lychd.entity.examine import look

    host = command_host()
    return [
        {
            "name": name,
            "enabled": name in host.enabled,
            "fault": look(host, name).fault if name in host.enabled else "",
        }
        for name in sorted({*host.found, *host.enabled})
    ]


def described(one: dict[str, Any]) -> str:
    state = "enabled" if one["enabled"] else "not enabled"
    return f"{one['name']} (of the Vessel): {state}" + (
        f", and FAILING. {one['fault']}" if one["fault"] else ""
    )


def status(journal: "Journal", enabled: list[str]) -> tuple[dict[str, object], list[str]]:
    """From the journal alone: no extension is loaded."""
    from lychd.entity import requests

    waiting = requests.waiting(journal)
    faults = {name: fault for name in enabled if (fault := journal.fact(f"fault of {name}"))}
    lines = [f"Enabled in the Vessel: {', '.join(enabled)}."] if enabled else []
    lines += [f"Last failed at {one['time']}: {one['text']}" for one in faults.values()]
    lines += map(views.summary, waiting)
    if waiting:
        name = waiting[0].id
        lines.append(f"Read one with `lychd show {name}`; then `lychd approve {name}`, or `deny`.")
    return {"enabled": enabled, "faults": faults, "requests": [*map(asdict, waiting)]}, lines
