"""The tables of the Forge and the Tomb."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ByteSize

from lychd.codex.values import Inside, Seconds, Table, Text, Url, Variables, matching, place

Socket = Annotated[
    Text,
    AfterValidator(lambda text: text.removeprefix("unix://")),
    matching(r"/[^?#;\n]+", "the absolute path of podman's or Docker's socket on this host"),
]
Image = Annotated[
    Text, matching(r"(?a)[a-z0-9][\w./:@-]*", "the name of an image, such as python:3.12-slim")
]


def _is_a_size(size: int) -> int:
    if size < 32 << 20:  # also a bare number that was meant as megabytes
        raise ValueError('must be a size with a unit, such as "4GiB", and at least "32MiB"')
    return size


class Forge(Table):
    python: Text | None = None
    indexes: list[Url] = []
    container: bool = False  # whether the body runs in one, and so needs images
    base: Image | None = None
    containerfile: Literal[""] | Inside | None = None
    engine: Socket | None = None

    @property
    def recipes(self) -> list[str]:
        """Where the body's own Containerfile is looked for, in order."""
        if self.containerfile is None:
            return ["Containerfile", "Dockerfile"]
        return [self.containerfile] if self.containerfile else []


class Tomb(Table):
    backend: Literal["bubblewrap", "container"] = "bubblewrap"
    engine: Socket | None = None
    timeout: Seconds = 1800
    memory: Annotated[ByteSize, AfterValidator(_is_a_size)] | None = None
    env: Variables = {}
    files: dict[Annotated[Text, AfterValidator(place)], str] = {}
