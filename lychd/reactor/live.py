"""Start approved code on the host: it sees everything but the home's control files."""

import os
import pwd
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from lychd import secrets
from lychd.body import SYSTEM_PATH, Body
from lychd.home import Home
from lychd.host import account, manager
from lychd.host.record import Hosting
from lychd.reactor import processes
from lychd_base import cache, tools
from lychd_base.errors import LychdError
from lychd_base.programs import NETWORK, inherited, spawn
from lychd_tomb.inside.launch import shell

_INHERITED = ("HOME", "USER", "LOGNAME", "LANG", "LC_", "TZ", "TMPDIR", "XDG_", *NETWORK)
OUTPUT_KEPT = 8 << 10


def command_line(body: Body, argv: Sequence[str], *options: str | Path) -> list[str | Path]:
    home, generation = body.home, body.generation
    line: list[str | Path] = [tools.bwrap(), "--dev-bind", "/", "/"]
    # With its own process ids it cannot look at ours, and nothing it starts can outlive it.
    line += ["--unshare-pid", "--proc", "/proc"]
    if body.home.is_itself:  # the Vessel, from which nothing is hidden
        line += ["--ro-bind", generation.env, generation.env]
        return [*line, *options, "--chdir", generation.src, "--", *argv]
    if os.geteuid() == 0:
        line += ["--cap-drop", "CAP_SYS_ADMIN"]
    line += ["--ro-bind-try", cache.root(), cache.root(), *manager.hidden()]
    if hosting := Hosting.of(home):
        hosting.permits.mkdir(0o700, parents=True, exist_ok=True)
        line += ["--tmpfs", hosting.permits]
    if user := account.of(home):
        line += _way_in(body, user)
        argv = [*account.becoming(user), *argv]
    # Left to itself, bubblewrap would make the folders above each mount private.
    line += ["--dir", home.root, "--tmpfs", home.root, "--dir", generation.folder]
    home.ask.parent.mkdir(exist_ok=True)
    for path in (home.data, home.ask.parent, home.crypt / "core", home.crypt / "extensions"):
        line += ["--bind", path, path]
    for path in (generation.src, generation.extensions):
        line += ["--bind", path, path]
    line += ["--ro-bind", generation.env, generation.env]  # its files are shared by hard links
    line += ["--symlink", generation.folder, home.crypt / "current", "--remount-ro", home.root]
    for path in secrets.kept_from(body):
        line += ["--ro-bind", os.devnull, path]
    return [*line, *options, "--chdir", generation.src, "--", *argv]


def _way_in(body: Body, user: pwd.struct_passwd) -> list[str | Path]:
    """Let the user reach the home and its Python, and still nothing else in a closed folder."""
    python = body.generation.manifest.python_prefix
    line: list[str | Path] = []
    for folder in account.closed_above(user, [body.home.root, python]):
        line += ["--tmpfs", folder]
        if python.is_relative_to(folder):
            line += ["--dir", python, "--ro-bind", python, python]
    return line


def variables(body: Body) -> dict[str, str]:
    told = body.variables(body.generation.env, os.environ.get("PATH", SYSTEM_PATH))
    given = inherited(*_INHERITED)
    if body.home.is_itself:  # the Vessel needs the operator's credentials
        given = dict(os.environ) | {"LYCHD_HOME": str(body.home.root)}
    if user := account.of(body.home):
        given = {name: value for name, value in given.items() if not name.startswith("XDG_")}
        given |= {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name}
    return given | told | secrets_of(body)


def secrets_of(body: Body) -> dict[str, str]:
    try:
        return secrets.of(body)
    except LychdError as error:
        if error.hint and Hosting.of(body.home):  # a variable, which no unit gets from the shell
            error.hint = "Set it, run `lychd host install` again, and retry."
        raise


def log_file(home: Home, name: str) -> Path:
    return home.logs / f"{name}.log"


def gets_socket(body: Body, name: str) -> bool:
    return bool(body.codex.body.listen) and name == next(iter(body.codex.body.processes))


def start(body: Body, name: str, argv: Sequence[str], **popen: Any) -> "subprocess.Popen[bytes]":
    line = command_line(body, argv, *processes.mark(body.home, name))
    return spawn(line, env=variables(body), stderr=subprocess.STDOUT, new_session=True, **popen)


def check(body: Body, command: str, timeout: float) -> str | None:
    """Run a command of the Codex to its end. None if it succeeded, else how it failed."""
    with tempfile.TemporaryFile() as output:
        process = start(body, processes.TASK, shell(command), stdout=output)
        return outcome(body, command, timeout, process, output)


def outcome(
    body: Body, command: str, timeout: float, process: "subprocess.Popen[bytes]", output: IO[bytes]
) -> str | None:
    ended = threading.Thread(target=process.wait, daemon=True)  # with a time-out, `wait` polls
    ended.start()
    ended.join(timeout)
    if (code := process.returncode) is None:
        fault = f"did not finish within {timeout:g} s"
    else:
        fault = f"exited with status {code}" if code else ""
    processes.stop(body.home, 0, only=processes.TASK)
    ended.join()
    output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_KEPT))
    said = output.read().decode(errors="replace")
    return secrets.redact(body, f"`{command}` {fault}\n{said}".strip()) if fault else None
