"""The Altar acts by running the real command, in a process of its own: so it can do nothing that
the terminal cannot, and a switch does not depend on the server."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lychd.home import Home
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_base.programs import spawn


@dataclass(frozen=True)
class Last:
    is_running: bool = False
    cycle: int | None = None
    error: str = ""
    hint: str = ""


def _result(home: Home) -> Path:
    return home.control / "altar-command.json"


def start(home: Home, *arguments: object) -> None:
    if not (held := files.lock(_result(home), wait=False)):
        raise LychdError("The Altar is still carrying out an earlier decision.", "Wait for it.")
    with held, (home.logs / "lychd-altar.log").open("wb") as log:
        held.truncate(0)
        argv = [sys.executable, "-P", "-m", "lychd", f"--home={home.root}", *map(str, arguments)]
        # The lock is on its output, and so lasts exactly as long as it does.
        spawn([*argv, "--json"], env=os.environ, stdout=held, stderr=log, new_session=True)


def last(home: Home) -> Last:
    if not (held := files.lock(_result(home), wait=False)):
        return Last(is_running=True)
    with held, suppress(ValueError):  # there was none, or a switch of LychD itself ended it
        said = json.loads(_result(home).read_bytes())
        return Last(False, said.get("cycle"), said.get("error", ""), said.get("hint", ""))
    return Last()
