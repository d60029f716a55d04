"""LychD's own commands. Each imports what it needs when it runs, to start quickly."""

from pathlib import Path
from typing import Annotated

import typer

from lychd.cli import (
    altar,
    checking,
    extensions,
    fixing,
    homes,
    hosting,
    looking,
    mending,
    merging,
    running,
    serving,
    talking,
    updating,
)
from lychd.cli.extended import Extended

app = typer.Typer(
    cls=Extended, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
for commands in (
    homes,
    extensions,
    running,
    updating,
    fixing,
    looking,
    altar,
    checking,
    serving,
    talking,
    hosting,
    merging,
    mending,
):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"lychd {version('lychd')}")
        raise typer.Exit


@app.callback()
def options(
    home: Annotated[
        Path | None,
        typer.Option(envvar="LYCHD_HOME", metavar="DIR", help="Default: ~/.local/share/lychd."),
    ] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Update a locally patched Python daemon without losing patches, data or service.

    Start with `lychd init --adopt CHECKOUT`; then `up`, `evolve` and `approve`.
    """
