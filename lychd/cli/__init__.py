"""The command line. Each command imports what it needs when it runs, to start quickly."""

import argparse
import gc
import io
import json
import os
import sqlite3
import sys
from pathlib import Path
from typing import Annotated

import platformdirs
import typer

from lychd import known_good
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
from lychd.cli.common import invocation, report_error
from lychd.cli.extended import Extended
from lychd_base.errors import LychdError

_HOMELESS = {"demo", "merge", "mend"}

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


def _located(home: str | Path | None) -> Path:
    return Path(home or platformdirs.user_data_path("lychd")).expanduser().resolve()


def _hand_over() -> None:
    """Before the call is judged, since the home's own LychD may know other commands."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--home", nargs="?", default=os.environ.get("LYCHD_HOME"))
    parser.add_argument("command", nargs=argparse.REMAINDER)
    call, _ = parser.parse_known_args()
    invocation.home = _located(call.home)  # its extensions' commands are needed just as early
    if not {*call.command[:1]} & _HOMELESS:
        known_good.hand_over(invocation.home)


def main() -> None:
    gc.set_threshold(50_000)  # or it searches for garbage hundreds of times during the imports
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # each installed package would be asked
    if isinstance(sys.stdout, io.TextIOWrapper):  # upstream's accents, under an ASCII locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _hand_over()
        app(prog_name="lychd")
    except SystemExit as leaving:
        if leaving.code == 2 and "--json" in sys.argv:  # the details have gone to stderr
            print(json.dumps({"error": "A wrong call.", "hint": "See `lychd --help`."}))
        raise
    except BrokenPipeError:  # as in `lychd log | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except LychdError as error:
        report_error(error)
        sys.exit(1)
    except (OSError, sqlite3.Error) as error:
        report_error(
            LychdError(f"{error}.", "Remove the cause and retry; `lychd status` shows what runs.")
        )
        sys.exit(1)
