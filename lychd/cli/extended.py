"""All commands. An extension's is looked for only when LychD has none of that name."""

from functools import cache
from typing import Any

import typer
from typer.core import TyperGroup

from lychd.cli import helping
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

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            helping.explain_all(command)
        return name, command, rest

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            if getattr(error, "option_name", "") == "--home":
                ctx.fail("--home goes before the command, as in `lychd --home DIR status`.")
            raise

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        commands = {name: one for name, one in commands.items() if not one.hidden}
        for subject, rows in helping.by_subject(commands).items():
            with formatter.section(subject):
                formatter.write_dl(rows)
        helping.explain(self, commands.values())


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
