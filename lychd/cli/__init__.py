"""The command line. Little is imported here, since another LychD may have to take the call."""

import argparse
import atexit
import gc
import io
import json
import os
import sqlite3
import sys
from pathlib import Path
from typing import NoReturn

import platformdirs

from lychd import known_good
from lychd_base.errors import LychdError

_HOMELESS = {"demo", "merge", "mend"}


def _hand_over() -> Path:
    """Before the call is judged, since the home's own LychD may know other commands."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--home", nargs="?", default=os.environ.get("LYCHD_HOME"))
    parser.add_argument("command", nargs=argparse.REMAINDER)
    call, _ = parser.parse_known_args()
    home = Path(call.home or platformdirs.user_data_path("lychd")).expanduser().resolve()
    if not {*call.command[:1]} & _HOMELESS:
        known_good.hand_over(home)
    return home


def _run(home: Path) -> None:
    from lychd.cli.commands import app
    from lychd.cli.common import invocation

    invocation.home = home  # its extensions' commands are needed before the call is judged too
    app(prog_name="lychd")


def _fail(error: LychdError) -> NoReturn:
    from lychd.cli.common import report_error

    report_error(error)
    sys.exit(1)


def main() -> None:
    gc.set_threshold(50_000)  # or it searches for garbage hundreds of times during the imports
    atexit.register(gc.freeze)  # and once more as it ends
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # each installed package would be asked
    if isinstance(sys.stdout, io.TextIOWrapper):  # upstream's accents, under an ASCII locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(_hand_over())
    except SystemExit as leaving:
        if leaving.code == 2 and "--json" in sys.argv:  # the details have gone to stderr
            print(json.dumps({"error": "A wrong call.", "hint": "See `lychd --help`."}))
        raise
    except BrokenPipeError:  # as in `lychd log | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except LychdError as error:
        _fail(error)
    except (OSError, sqlite3.Error) as error:
        hint = "Remove the cause and retry; `lychd status` shows what runs."
        _fail(LychdError(f"{error}.", hint))
