"""Build the container image of a generation, from its sealed files and nothing else."""

import json
import tarfile
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.errors import APIError, NotFound

from lychd import images, sandbox
from lychd.body import SYSTEM_PATH, Body
from lychd.forge import image_layers
from lychd.forge.build import readable_in_the_tomb
from lychd.forge.image_check import check
from lychd.forge.python import ASK
from lychd.images import PLACE
from lychd_base import files
from lychd_base.errors import LychdError, Unfit
from lychd_snapshots.stores import Store
from lychd_tomb import container, engine, output
from lychd_tomb.job import INSIDE, Job

_INIT = (
    f"import sys; sys.path.append('{PLACE}'); from {INSIDE.name}.init import main; sys.exit(main())"
)
# Whatever the base would start, or put on Python's path, gives way to the generation.
_RUN_IT = f"""\
ENV PYTHONPATH="" PYTHONHOME=""
WORKDIR {PLACE}/src
HEALTHCHECK NONE
STOPSIGNAL SIGTERM
ENTRYPOINT {json.dumps([f"{PLACE}/env/bin/python", "-I", "-S", "-c", _INIT])}
CMD []
"""


def ensure(body: Body, stores: Mapping[str, Store], tell: Callable[[str], None]) -> list[str]:
    """Give the generation a checked image, unless it has one. Returns notes for the record.

    `stores` is the live data, which the check may copy.
    """
    home, number, labels = body.home, body.generation.number, images.labels(body)
    with engine.connect(body.codex.forge.engine) as client:
        there = _inspect(client, images.name(home, number))
        if there and (there["Config"]["Labels"] or {}).get(images.KEY) == labels[images.KEY]:
            return []
        tell(f"building the image of generation {number}")
        with readable_in_the_tomb(), home.scratch() as scratch:
            tree = scratch / "tree"
            image_layers.copy_sources(body.generation, tree)
            base = _base(client, body, tree / "src")
            python, version = _python_of(body, base)
            packages, own = image_layers.split(body.generation, tree, python)

            tag = f"packages-{files.digest(base['Id'], packages.digests)}"
            shared = images.name(home, tag)
            if not (below := _inspect(client, shared)):
                packages.pack(scratch / "layer.tar")
                below = _add(client, body, base, scratch, "", {images.HOME: labels[images.HOME]})
                client.tag(below["Id"], images.repository(home), tag)
            # Scripts and editable installs name the generation's folder on the host.
            own.pack(scratch / "layer.tar", link_from=body.generation.folder)
            last = f"ENV LYCHD_GENERATION={number}\n{_RUN_IT}"
            built = _add(client, body, below, scratch, last, labels | {images.PACKAGES: shared})
            expected = packages.digests | own.digests
        try:
            tell("checking the image: its files, its compiled modules, and a trial boot")
            image = sandbox.Image(built["Id"], python, _variables(built), body.generation)
            notes = check(body, image, expected, stores)
        except BaseException:
            with suppress(APIError):
                client.remove_image(built["Id"])
            raise
        client.tag(built["Id"], images.repository(home), str(number))
    if version != (verified := body.generation.manifest.python_version):
        notes.append(f"Its image has Python {version}; its tests ran on {verified}.")
    for note in notes:
        tell(note)
    return notes


def _inspect(client: APIClient, name: str) -> dict[str, Any] | None:
    try:
        return dict(client.inspect_image(name))  # type: ignore[no-untyped-call]
    except NotFound:
        return None


def _variables(image: Mapping[str, Any]) -> dict[str, str]:
    return dict(entry.partition("=")[::2] for entry in image["Config"].get("Env") or [])


def _minor(body: Body) -> str:
    return ".".join(body.generation.manifest.python_version.split(".")[:2])


def _base(client: APIClient, body: Body, src: Path) -> dict[str, Any]:
    """What the body's own Containerfile builds, or else the Codex's base image."""
    forge = body.codex.forge
    if recipe := next(
        (name for name in forge.recipes if (src / name).is_file()), forge.containerfile
    ):
        if not (
            (src / recipe).is_file() and (src / recipe).resolve().is_relative_to(src.resolve())
        ):
            raise Unfit(f"The sources have no {recipe}.", "Change `containerfile` under [forge].")
        return _build(
            client, body, recipe, path=str(src), dockerfile=recipe,
            buildargs={"BASE": forge.base} if forge.base else {},
            labels={images.HOME: images.owner(body.home)},
        )  # fmt: skip
    wanted = forge.base or f"python:{_minor(body)}-slim"
    if not (found := _inspect(client, wanted)):
        raise LychdError(
            f"The container engine does not have the base image {wanted}, and LychD pulls none.",
            f"Run `podman pull {wanted}` or `docker pull {wanted}`, or set `base` under [forge].",
        )
    return found


def _python_of(body: Body, base: Mapping[str, Any]) -> tuple[Path, str]:
    """The packages were installed for one minor version of Python, so the base must have that."""
    name, path = f"python{_minor(body)}", _variables(base).get("PATH", SYSTEM_PATH)
    argv = ["/bin/sh", "-c", 'exec "$0" -I -S -c "$1"', name, ASK]
    job = Job(Path(name), Path("/"), argv, Path("/"), engine.PATIENCE, env={"PATH": path})
    try:
        said = container.run(job, body.codex.forge.engine, base["Id"]).output
        executable, _, version = json.loads(said)
    except (LychdError, ValueError) as error:
        raise Unfit(
            f"The base image cannot run {name}, on which the body was verified. {error}",
            f"Under [forge], set a `base` that has {name}, `sh` and `env`; "
            '`containerfile = ""` passes over the body\'s own.',
        ) from None
    return Path(executable), version


def _add(
    client: APIClient,
    body: Body,
    below: Mapping[str, Any],
    scratch: Path,
    instructions: str,
    labels: Mapping[str, str],
) -> dict[str, Any]:
    """Put layer.tar on an image. That is named by its id, which no engine would try to pull."""
    (scratch / "Containerfile").write_text(f"FROM {below['Id']}\nADD layer.tar /\n{instructions}")
    with tempfile.TemporaryFile(dir=scratch) as context:
        with tarfile.open(fileobj=context, mode="w") as tar:
            for name in ("Containerfile", "layer.tar"):
                tar.add(scratch / name, name)
        context.seek(0)
        return _build(
            client, body, "image", fileobj=context, custom_context=True,
            dockerfile="Containerfile", labels=dict(labels), network_mode="none",
        )  # fmt: skip


def _build(client: APIClient, body: Body, what: str, **options: Any) -> dict[str, Any]:
    timeout, built, said = body.codex.tomb.timeout, "", ""
    deadline = time.monotonic() + timeout

    def failure(why: str) -> Unfit:
        return Unfit(f"Building the {what} failed: {why.strip()}", trace=said)

    # A proxy's address, from Docker's settings, may have a password in it.
    options |= {"rm": True, "forcerm": True, "decode": True, "use_config_proxy": False}
    try:
        for line in client.build(timeout=timeout, **options):  # type: ignore[arg-type]
            said = (said + line.get("stream", ""))[-output.OUTPUT_KEPT :]
            built = line.get("aux", {}).get("ID", built)
            if "error" in line:
                raise failure(line["error"])
            if time.monotonic() > deadline:
                raise TimeoutError
    except engine.BROKEN:
        if time.monotonic() < deadline:
            raise
        raise failure(f"it took over {timeout:g} s, the `timeout` under [tomb].") from None
    if not (found := built and _inspect(client, built)):
        raise failure("the engine ended without an image.")
    return found
