"""The Quadlet file that runs one process of the body from the active generation's image."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from lychd import images, secrets
from lychd.body import Body
from lychd.codex import CORE
from lychd_base.errors import LychdError
from lychd_base.programs import Argv
from lychd_tomb.inside.init import PERMIT
from lychd_tomb.inside.launch import shell
from lychd_tomb.job import Mount, mountable

# `crypt/current` alone says what is active, so the tag is moved to match at each start.
_FOLLOW = f'active=$(readlink "$3") && exec "$1" tag "$2:${{active##*/}}" "$2:{images.CURRENT}"'


def render(body: Body, process: str, permit_file: Path, podman: Path) -> str:
    """The text of a `.container` file. Its command, variables and secrets are in the permit."""
    home, settings = body.home, body.codex.body
    follow: Argv = [
        "/bin/sh",
        "-c",
        _FOLLOW,
        "sh",
        podman,
        images.repository(home),
        home.crypt / "current",
    ]
    mounts = [*_mounts(body), Mount(permit_file, Path(PERMIT))]
    container = [
        f"Image={images.name(home, images.CURRENT)}",
        "Pull=never",
        "Network=host",  # its ports and its services are where they are without a container
        f"User={os.geteuid()}:{os.getegid()}",
        *(["UserNS=keep-id"] if os.geteuid() else []),
        "NoNewPrivileges=true",
        "SecurityLabelDisable=true",  # or data/ would have to be labelled anew
        "ReadOnly=true",  # what it wrote outside of data/ would be lost with the container
        *(f"Mount={_quoted(_bind(mount))}" for mount in mounts),
        f"StopTimeout={settings.stop_timeout + 0.5:.0f}",
    ]
    service = [
        f"ExecStartPre={' '.join(map(_quoted, follow))}",
        "Restart=always",
        "RestartSec=1",
        f"TimeoutStopSec={settings.stop_timeout + 10:.0f}",
    ]
    about = [
        f"Description=Process {process} of {images.repository(home)}",
        "StartLimitIntervalSec=0",
    ]
    sections = {"Unit": about, "Container": container, "Service": service}
    return "\n".join("\n".join([f"[{name}]", *lines, ""]) for name, lines in sections.items())


def permit(body: Body, process: str) -> str:
    """What the image's first process is to start. It holds the body's secrets."""
    settings = body.codex.body
    has_socket = bool(settings.listen) and process == next(iter(settings.processes))
    told = body.variables(body.generation.env) | secrets.of(body)
    return json.dumps({
        "argv": shell(settings.processes[process], with_socket=has_socket),
        "env": {"HOME": "/tmp", "LANG": "C.UTF-8", **told},
        "has_socket": has_socket,
    })  # fmt: skip


def _mounts(body: Body) -> Iterator[Mount]:
    """What the body can reach of its home without a container, and the data that lies outside."""
    home = body.home
    places = [home.data, home.ask.parent, home.local(CORE).folder, home.crypt / "extensions"]
    for store in body.stores.values():
        if not store.is_relative_to(home.data):
            places.append(store if store.is_dir() else store.parent)  # SQLite writes beside it
            if home.root.is_relative_to(places[-1]):
                raise LychdError(
                    f"Mounting the folder of {store} would show the whole home to the body.",
                    "Move it into a folder of its own, and say so under [phylactery].",
                )
    yield from (Mount(place, place, writable=True) for place in dict.fromkeys(places))


def _bind(mount: Mount) -> str:
    paths = f"source={mountable(mount.source)},destination={mountable(mount.target)}"
    return f"type=bind,{paths}" + ("" if mount.writable else ",ro=true")


def _quoted(word: str | Path) -> str:
    """One word of a command line, in which systemd is to expand nothing."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", str(word))
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'
