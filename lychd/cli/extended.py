"""The commands of extensions. They are looked for only when LychD has none of that name."""

from functools import cache
from typing import Any

import typer
from typer.core import TyperGroup

from lychd.cli.common import progress
from lychd_base.errors import LychdError


class Extended(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [
            *super().list_commands(ctx),
            *(name for name in _all() if name not in self.commands),
        ]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return super().get_command(ctx, cmd_name) or _all().get(cmd_name)


@cache
def _all() -> dict[str, Any]:
    from lychd.entity.context import command_host

    host = command_host()
    commands: dict[str, Any] = {}
    for name, found in host.found.items():
        try:
            # What a generation brought runs in the Vessel only at the Codex's word.
            if (not found.root or name in host.enabled) and (app := host.call(name, "commands")):
                commands = {**typer.main.get_group(app).commands, **commands}
        except Exception as error:
            progress(error.message if isinstance(error, LychdError) else f"{name}: {error!r}")
    return commands
