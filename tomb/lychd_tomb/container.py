"""The container back end: the same world as in bubblewrap, built by podman or Docker."""

import io
import os
import tarfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from docker import APIClient
from docker.errors import APIError, NotFound

from lychd_base import cache, files
from lychd_base.errors import LychdError
from lychd_tomb import engine, output, world
from lychd_tomb.inside.tether import LEFT, TETHER
from lychd_tomb.job import Ended, Job, Mount, mountable, program

EMPTY = "localhost/lychd-tomb"  # an image with no file in it, so there is nothing to pull
_HINT = "The engine must run on this host, as this user or as root; see docs/containers.md."


def run(job: Job, socket: str | None, image: str | None = None) -> Ended:
    """Run a job to its end, on the host's system or that of `image`. No container is left."""
    world.hand_over(job)
    with ExitStack() as stack:
        try:
            with ExitStack() as starting:
                client = starting.enter_context(engine.connect(socket))
                folder, let_go = starting.enter_context(_tethered(client, socket))
                config = _config(client, job, folder, image)
                # Unlike `containers.run`, this never pulls.
                client.create_container_from_config(config, folder.name)  # type: ignore[no-untyped-call]
                chunks = client.attach(folder.name, stream=True)
                starting.callback(chunks.close)
                client.start(folder.name)
                stack.enter_context(starting.pop_all())
        except LychdError as error:
            raise output.not_started(error.message, error.hint or _HINT) from None

        def kill() -> None:
            let_go()
            with suppress(OSError):  # it has gone already, or the engine has
                client.kill(folder.name)

        return output.collect(chunks, job.timeout, kill=kill, finish=_with_status, hint=_HINT)


def _with_status(said: str) -> Ended:
    said, left, code = said.rpartition(LEFT)
    if not (left and code.isascii() and code.isdigit() and len(code) <= 3):
        raise LychdError(
            "The Tomb's container was stopped from outside before its job had ended.",
            "Check the engine and the host's memory, and retry.",
        )
    return Ended(int(code), said)


@contextmanager
def _tethered(client: APIClient, socket: str | None) -> Iterator[tuple[Path, Callable[[], None]]]:
    """A folder that is named as the container will be, and a way to let go of its tether."""
    jobs = cache.root() / "jobs" / files.digest(socket)
    jobs.mkdir(0o700, parents=True, exist_ok=True)
    with _locked(jobs):
        # A Vessel that was killed leaves its folder, and perhaps a container that never started.
        for folder in jobs.glob("lychd-tomb-*"):
            if abandoned := files.lock(folder / "lock", wait=False):
                with abandoned:
                    _remove(client, folder.name)
                    files.remove(folder)
        folder = jobs / f"lychd-tomb-{uuid.uuid4().hex}"
        held = _locked(folder)
    with held:
        try:
            os.mkfifo(folder / "tether")
            with (folder / "tether").open("r+b", buffering=0) as tether:
                (folder / "tether").chmod(0o444)
                yield folder, tether.close
        finally:
            _remove(client, folder.name)
            with _locked(jobs):
                files.remove(folder)


def _locked(folder: Path) -> IO[bytes]:
    held = files.lock(folder / "lock", wait=True)
    assert held
    return held


def _remove(client: APIClient, name: str) -> None:
    with suppress(NotFound):
        try:
            client.remove_container(name, v=True, force=True)
        except APIError:  # the engine has removed it by itself, or is doing so
            client.wait(name, engine.PATIENCE, "removed")


def _config(client: APIClient, job: Job, folder: Path, image: str | None) -> dict[str, Any]:
    layers = world.layers(job, host_system=image is None)
    layers.append(Mount(folder / "tether", Path(TETHER)))
    layers.append(world.Mask(Path("/run/secrets")))  # where podman may put the host's subscription
    for target, text in world.made_up(job).items():
        path = folder / Path(target).name
        path.write_text(text, encoding="utf-8")
        path.chmod(0o644)
        layers.append(Mount(path, Path(target)))
    # podman fills a folder in memory with what lies beneath it, unless told not to.
    mask = f"mode=755,size={world.MASK_LIMIT}" + (
        ",notmpcopyup" if engine.is_podman(client) else ""
    )
    memory = f"rw,exec,nosuid,nodev,mode=1777,size={world.TMP_LIMIT}"
    topmost = {layer.target: layer for layer in layers}.values()  # an engine takes one to a path
    is_rootless = os.geteuid() != 0 and engine.is_rootless(client)
    return {
        "Image": image or _empty_image(client),
        # The engine adds variables of its own, such as a proxy's address with its password.
        "Entrypoint": ["/usr/bin/env", "-i", f"PATH={job.env.get('PATH', '')}", str(job.python)],
        "Cmd": ["-I", "-S", *program("tether")],
        "User": "{}:{}".format(*world.user()),
        "Hostname": "tomb",
        "WorkingDir": "/",
        "Healthcheck": {"Test": ["NONE"]},
        "HostConfig": {
            "AutoRemove": True,
            "Init": False,
            "NetworkMode": "none",
            "IpcMode": "private",
            "UsernsMode": "keep-id" if is_rootless else "",
            "CapDrop": ["ALL"],
            # SELinux would otherwise need the host's own files labelled anew.
            "SecurityOpt": ["no-new-privileges", "label=disable"],
            "ReadonlyRootfs": True,
            "LogConfig": {"Type": "none"},
            "Mounts": [_bind(layer) for layer in topmost if isinstance(layer, Mount)],
            "Tmpfs": {
                mountable(layer.target): mask if isinstance(layer, world.Mask) else memory
                for layer in topmost
                if not isinstance(layer, Mount)
            },
        },
    }


def _bind(mount: Mount) -> dict[str, object]:
    source, target = mountable(mount.source), mountable(mount.target)
    if not mount.source.exists():  # podman would create it
        raise LychdError(f"{source} is missing.", "Put it back, and retry.")
    return {"Type": "bind", "Source": source, "Target": target, "ReadOnly": not mount.writable}


def _empty_image(client: APIClient) -> str:
    if not client.images(EMPTY, quiet=True):
        nothing = io.BytesIO()
        tarfile.open(fileobj=nothing, mode="w").close()
        client.import_image_from_data(nothing.getvalue(), EMPTY, "latest")
    return EMPTY
