"""Replace a Reactor that has outlived an upgrade of LychD: it could not read a newer Codex."""

from contextlib import suppress
from pathlib import Path

import psutil

import lychd
from lychd.home import Home
from lychd.host import systemctl
from lychd.host.record import Hosting
from lychd.reactor import client
from lychd_base import files


def _own() -> str:
    sources = sorted(Path(lychd.__file__).parent.rglob("*.py"))
    return files.digest([files.file_digest(path) for path in sources])


def _file(home: Home) -> Path:
    return home.control / "reactor.code"


def declare(home: Home) -> None:
    with suppress(OSError):  # on a full disk: it is then taken for another, and replaced
        _file(home).write_text(_own())


def retire_another(home: Home) -> None:
    """Without systemd the body stops with it, so this comes just before a restart."""
    is_same = _file(home).exists() and _file(home).read_text() == _own()
    if is_same or home.is_itself or not client.is_running(home):
        return
    if hosting := Hosting.of(home):
        systemctl.call(hosting, "restart", hosting.reactor)
        return
    for process in psutil.process_iter(["cmdline"]):
        if (process.info["cmdline"] or [])[-2:] == ["lychd.reactor", str(home.root)]:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
    client.await_gone(home)
