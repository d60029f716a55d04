"""The files of a generation's image, in two layers: its packages, and all that is its own."""

import os
import re
import shutil
import stat
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lychd.forge.bytecode import compile_bytecode
from lychd.images import PLACE
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_crypt.generation import Generation
from lychd_tomb.job import INSIDE, PROGRAMS

# The rest of an environment names the generation's folder, and so differs in each.
_SHARED = re.compile(r"lib/[^/]+/site-packages/(?!_*editable|[^/]*\.(dist-info|pth)(/|$)).+")


@dataclass(frozen=True)
class Layer:
    paths: Mapping[str, Path]  # by name within PLACE

    @cached_property
    def digests(self) -> dict[str, str]:
        return {
            name: files.file_digest(path)
            for name, path in self.paths.items()
            if path.is_symlink() or path.is_file()
        }

    def pack(self, archive: Path, *, link_from: Path | None = None) -> None:
        with tarfile.open(archive, "w") as tar:
            for name, path in self.paths.items():
                tar.add(path, str(PLACE / name), recursive=False, filter=_for_anyone)
            if link_from:
                for folder in link_from.parents[-2::-1]:
                    tar.add(folder.resolve(), str(folder), recursive=False, filter=_for_anyone)
                link = tarfile.TarInfo(str(link_from).lstrip("/"))
                link.type, link.linkname = tarfile.SYMTYPE, str(PLACE)
                tar.addfile(link)


def _for_anyone(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Root's, and readable by whoever runs the body. A folder such as /tmp stays open to all."""
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    is_open = entry.isdir() and entry.mode & stat.S_ISVTX
    entry.mode = 0o1777 if is_open else 0o755 if entry.mode & stat.S_IXUSR else 0o644
    return entry


def copy_sources(generation: Generation, folder: Path) -> None:
    """As they were sealed: what a live body has added is data, and may be secret."""
    if changed := generation.copy_as_sealed(folder):
        raise LychdError(
            f"Generation {generation.number} was changed after it was verified: {changed[0]}.",
            "Put that file back as it was.",
        )


def split(generation: Generation, folder: Path, python: Path) -> tuple[Layer, Layer]:
    """The packages, and the rest. `folder` has the sources; `python` is the image's."""
    compile_bytecode(generation.manifest.python, [folder], shared=False)  # nothing can at run time
    env = {name: generation.env / name for name, _ in files.walk(generation.env)}
    shared = {name for name in env if _SHARED.fullmatch(name) and "/__editable__" not in name}

    shutil.copyfile(generation.lockfile, folder / generation.lockfile.name)
    (folder / INSIDE.name).mkdir()
    for name in ("init.py", "held.py", "launch.py"):  # the first process, and what it imports
        shutil.copyfile(PROGRAMS / name, folder / INSIDE.name / name)
    (folder / "env/bin").mkdir(parents=True)
    settings = (generation.env / "pyvenv.cfg").read_text()
    settings = re.sub(r"(?m)^home = .*", lambda _: f"home = {python.parent}", settings)
    (folder / "env/pyvenv.cfg").write_text(settings)
    for name, path in env.items():
        if name.startswith("bin/python") and path.is_symlink() and os.readlink(path)[0] == "/":
            (folder / "env" / name).symlink_to(python)

    packages = {f"env/{name}": path for name, path in env.items() if name in shared}
    own = {f"env/{name}": path for name, path in env.items() if name not in shared}
    return Layer(packages), Layer(own | {name: folder / name for name, _ in files.walk(folder)})
