"""What a Quadlet file says of the container in which one process of the body runs."""

import json
import os
import pwd
import re
from collections.abc import Iterator
from pathlib import Path

from lychd import images, secrets
from lychd.body import Body
from lychd.codex import CORE
from lychd.host.record import Hosting
from lychd.reactor import live, processes
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_tomb.inside.init import PERMIT
from lychd_tomb.inside.launch import shell
from lychd_tomb.job import Mount, mountable, visible


def container(hosting: Hosting, body: Body, process: str, permit_file: Path) -> list[str]:
    """The lines of [Container]. The command, variables and secrets are in the permit."""
    name = process if re.fullmatch(r"(?a)[\w.-]+", process) else files.digest(process)
    shown = [*mounts(hosting, body), Mount(permit_file, Path(PERMIT))]
    return [
        f"Image={images.name(body.home, body.generation.number)}",
        f"ContainerName={hosting.name}-run-{name}",
        f"Exec={' '.join(map(_quoted, processes.mark(body.home, process)))}",
        "Pull=never",
        "Network=host",  # its ports and its services are where they are without a container
        *_user(hosting),
        "NoNewPrivileges=true",
        "SecurityLabelDisable=true",  # or data/ would have to be labelled anew
        "ReadOnly=true",  # what it wrote outside of data/ would be lost with the container
        *(f"Mount={_quoted(_bind(mount))}" for mount in shown),
        "LogDriver=passthrough",
        f"StopTimeout={body.codex.body.stop_timeout + 0.5:.0f}",
    ]


def permit(body: Body, process: str, apart: str = "") -> str:
    """What the image's first process is to start. It holds the body's secrets.

    `apart` is an address to listen on instead of the held socket.
    """
    settings, has_socket = body.codex.body, live.gets_socket(body, process)
    told = body.variables(body.generation.env) | live.secrets_of(body)
    return json.dumps({
        "argv": shell(settings.processes[process], with_socket=has_socket),
        "env": {"HOME": "/tmp", "LANG": "C.UTF-8", **told},
        "has_socket": has_socket,
        "apart": apart,
        "stop_timeout": settings.stop_timeout,
    })  # fmt: skip


def _user(hosting: Hosting) -> list[str]:
    if not hosting.user:
        return [f"User={os.geteuid()}:{os.getegid()}", *["UserNS=keep-id"] * bool(os.geteuid())]
    user = pwd.getpwnam(hosting.user)
    groups = (f"--group-add={group}" for group in os.getgrouplist(user.pw_name, user.pw_gid))
    return [
        f"User={user.pw_uid}:{user.pw_gid}",
        f"PodmanArgs=--hostuser={user.pw_name} {' '.join(groups)}",
    ]


def mounts(hosting: Hosting, body: Body) -> list[Mount]:
    """What the body can reach of its home without a container, and the data that lies outside."""
    home = body.home
    own = [home.data, home.ask.parent, home.local(CORE).folder, home.crypt / "extensions"]
    found = {place: Mount(place, place, writable=True) for place in own}
    for mount in _outside(body):
        for private, what in ((home.root, "the whole home"), (hosting.permits, "systemd's files")):
            if private.resolve().is_relative_to(mount.source.resolve()):
                raise LychdError(
                    f"Mounting {mount.source} would show {what} to the body.",
                    "Move the data, or the server's socket, into a folder of its own, and say so "
                    "under [phylactery].",
                )
        found.setdefault(mount.target, mount)
    hidden = (path for path in secrets.kept_from(body) if any(map(path.is_relative_to, found)))
    return [*found.values(), *(Mount(Path(os.devnull), path) for path in hidden)]


def _outside(body: Body) -> Iterator[Mount]:
    for store in body.stores.values():
        if not store.is_relative_to(body.home.data):
            place = store if store.is_dir() else store.parent  # SQLite writes beside its file
            yield Mount(place, place, writable=True)
    if address := body.codex.phylactery.address:
        # The socket's folder, since a server that restarts makes a new socket; and certificates.
        named = (address.host, *address.security.values())
        yield from visible(*(Path(text) for text in named if text.startswith("/")))


def _bind(mount: Mount) -> str:
    paths = f"source={mountable(mount.source)},destination={mountable(mount.target)}"
    return f"type=bind,{paths}" + ("" if mount.writable else ",ro=true")


def _quoted(word: str | Path) -> str:
    """One word of a command line, in which systemd is to expand nothing."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", str(word))
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'
