"""Reach podman or Docker through its socket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import docker
from docker.errors import APIError, DockerException
from requests import RequestException
from urllib3.exceptions import HTTPError

from lychd_base.errors import LychdError

PATIENCE = 600  # seconds for one answer; the first use of a large image can be slow
BROKEN = (DockerException, HTTPError, OSError)
HINT = (
    "Start podman's socket (`systemctl --user enable --now podman.socket`; as root, without "
    "`--user`), or set `engine` in the Codex to the path of podman's or Docker's."
)


def default_socket() -> Path:
    """This user's podman. Docker's socket is as good as root, so it has to be asked for."""
    uid = os.geteuid()
    runtime = (os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{uid}") if uid else "/run"
    return Path(runtime, "podman/podman.sock")


@contextmanager
def connect(socket: str | None) -> Iterator[docker.APIClient]:
    """Whatever goes wrong with the engine within is told as a LychdError."""
    path = Path(socket or default_socket())
    try:
        with docker.APIClient(f"unix://{path}", timeout=PATIENCE) as client:
            yield client
    except APIError as error:
        raise LychdError(f"The container engine at {path} refused: {error.explanation}") from None
    except BROKEN as error:
        if isinstance(error, OSError) and not isinstance(error, RequestException):
            raise  # such as a full disk, and nothing to do with the engine
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        raise LychdError(f"No container engine answers at {path}: {cause}.", HINT) from None


def is_podman(client: docker.APIClient) -> bool:
    return any("Podman" in part["Name"] for part in client.version().get("Components", []))


def is_rootless(client: docker.APIClient) -> bool:
    return "name=rootless" in (client.info().get("SecurityOptions") or [])
