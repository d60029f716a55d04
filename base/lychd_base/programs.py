"""The one way in which LychD starts other programs."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from lychd_base.errors import LychdError

Argv = Sequence[str | Path]

# How this host reaches the network; downloads and the live body both need these.
NETWORK = ("SSL_CERT_", "REQUESTS_CA_", "CURL_CA_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY",
           "NO_PROXY")  # fmt: skip


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str


def inherited(*prefixes: str) -> dict[str, str]:
    """This process's variables whose names start with one of the prefixes, in either case."""
    return {name: value for name, value in os.environ.items() if name.upper().startswith(prefixes)}


@cache
def _command_type() -> Any:
    from plumbum.machines.local import LocalCommand, LocalMachine

    # plumbum adds its machine's variables to each call; ours has none, so nothing leaks in.
    bare = LocalMachine()
    bare.env.clear()
    return type("BareCommand", (LocalCommand,), {"machine": bare})


def spawn(
    argv: Argv, *, env: Mapping[str, str], cwd: Path = Path("/"), **popen: Any
) -> "subprocess.Popen[bytes]":
    """Start a program with exactly these variables."""
    program = shutil.which(argv[0])
    if program is None:
        raise LychdError(f"{argv[0]} is not installed, or not on PATH.", "Install it and retry.")
    popen.setdefault("stdin", subprocess.DEVNULL)
    arguments = [str(argument) for argument in argv[1:]]
    process: subprocess.Popen[bytes] = _command_type()(program).popen(
        arguments, cwd=str(cwd), env=dict(env), **popen
    )
    return process


def _death_with_caller() -> Callable[[], object]:
    import ctypes

    set_parent_death_signal = 1
    return partial(ctypes.CDLL(None).prctl, set_parent_death_signal, signal.SIGKILL)


def run(
    argv: Argv,
    *,
    env: Mapping[str, str],
    cwd: Path = Path("/"),
    stdin: str = "",
    check: bool = True,
    timeout: float = 3600,
    tied: bool = False,
) -> Result:
    """Run a trusted program to its end. File names in its output survive, whatever their bytes.

    A `tied` one dies if LychD is killed, so that it cannot write into the next attempt's work.
    """
    name = Path(argv[0]).name
    tie = _death_with_caller() if tied else None
    with spawn(argv, env=env, cwd=cwd, stdin=subprocess.PIPE, preexec_fn=tie) as process:
        try:
            out, err = process.communicate(os.fsencode(stdin), timeout)
        except subprocess.TimeoutExpired:
            raise LychdError(f"{name} did not finish within {timeout:g} s.") from None
        finally:
            process.terminate()  # first, so that git can take its lock files away
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            process.kill()
    result = Result(process.returncode, os.fsdecode(out), err.decode(errors="replace").strip())
    if check and result.code:
        raise LychdError(f"{name} failed: {result.err}")
    return result
