"""A unit that the operator already has, and names for LychD to repoint."""

import re
import shlex
from pathlib import Path

from lychd.codex import Codex
from lychd.host import systemctl
from lychd.host.record import Hosting
from lychd_base.errors import LychdError

_REPLACED = re.compile(r"PATH|VIRTUAL_ENV|PYTHON\w*|HOME|LANG|LC_\w+")


def user(hosting: Hosting) -> str:
    """The user that it runs as, unless that is root or made up for each run."""
    [unit] = systemctl.show(hosting, [hosting.unit], "User", "DynamicUser")
    if (name := unit["User"]) in ("root", "0") or unit["DynamicUser"] == "yes":
        return ""
    if name.isdigit():
        raise LychdError(
            f"{hosting.unit} gives its user as a number.", "Set `user` under [host] to its name."
        )
    return name


def require_fit(hosting: Hosting, codex: Codex) -> None:
    asked = ("LoadState", "TriggeredBy", "Environment", "EnvironmentFiles")
    [unit] = systemctl.show(hosting, [hosting.unit], *asked)
    if unit["LoadState"] != "loaded":
        raise LychdError(
            f"The {'system' if hosting.system else 'user'} unit {hosting.unit} is "
            f"{unit['LoadState']}.",
            "Correct `unit` under [host], or choose between --user and --system.",
        )
    if starters := sorted(set(unit["TriggeredBy"].split()) - {hosting.socket}):
        raise LychdError(
            f"{starters[0]} can start {hosting.unit} at any time, even during a switch.",
            "Remove that unit. For a socket, `listen` under [body] takes its place.",
        )
    names = {word.partition("=")[0] for word in shlex.split(unit["Environment"])}
    for line in unit["EnvironmentFiles"].splitlines():
        if (path := Path(line.rpartition(" (")[0])).exists():
            names.update(re.findall(r"^\s*(\w+)\s*=", path.read_text(errors="replace"), re.M))
    names -= {*codex.body.env, *codex.body.secrets, codex.phylactery.env}
    if missing := sorted(name for name in names if not _REPLACED.fullmatch(name)):
        raise LychdError(
            f"{hosting.unit} sets {', '.join(missing)}, which the Codex does not. "
            "Under LychD the body gets its variables from the Codex alone.",
            "Add them to [body.env] or [body.secrets], and retry.",
        )


def require_disabled(hosting: Hosting) -> None:
    if systemctl.show(hosting, [hosting.unit], "UnitFileState")[0]["UnitFileState"] == "enabled":
        scope = "" if hosting.system else " --user"
        raise LychdError(
            f"Without its drop-in, {hosting.unit} would start the old checkout on its old data "
            "at the next boot.",
            f"Run `systemctl{scope} disable {hosting.unit}`, and retry. Nothing was changed.",
        )
