"""Build the projects within a generation, each as an editable wheel, and read what they declare."""

import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.utils import canonicalize_name

from lychd.body import Body
from lychd.forge import locks, receipts
from lychd.forge.needs import Declared
from lychd.forge.packages import Packages
from lychd.forge.project import FILE_LIMIT, Project
from lychd.forge.receipts import Receipts
from lychd_base import files
from lychd_crypt.generation import Source
from lychd_crypt.upstream import version_of
from lychd_tomb import returns


@dataclass
class Wheels:
    body: Body
    sources: Mapping[str, Source]
    packages: Packages
    scratch: Path
    earlier: Receipts
    kept: Receipts = field(default_factory=Receipts)

    def declare(self, project: Project) -> Declared:
        if not project.is_package:
            return Declared.statically(project)
        body = self.body
        name = next(name for name in self.sources if project.root.is_relative_to(body.folder(name)))
        tree, source = body.folder(name), self.sources[name]
        version, inner = _version(source.label), project.root.relative_to(body.generation.folder)
        where = [str(body.home.root), str(inner), self.packages.key]  # a home can be moved
        key = files.digest(where, source.tip, version, body.codex.linked)
        back_end = files.digest(where, project.backend, project.build_requires)
        asked_for = self.earlier.asked_for.get(back_end, [])
        if receipt := self.earlier.made.get(key):
            wheel = receipts.replay(body, receipt, tree, self.scratch / key)
        else:
            before = receipts.listing(tree)
            wheel, asked_for = self.packages.backends.build(
                project, tree, self.scratch / key, editable=True, version=version, likely=asked_for
            )
            take_back(body, name)
            receipt = receipts.take(body, wheel, tree, before)
        self.kept.asked_for[back_end] = asked_for
        if receipt:
            self.kept.made[key] = receipt
        return read_wheel(project, wheel)


def take_back(body: Body, name: str) -> None:
    generation = body.generation
    returns.take_back(body.folder(name), links_within=[generation.env, generation.extensions])
    for planted in reversed(returns.repositories(body.folder(name))):
        files.remove(body.folder(name) / planted)


def _version(label: str) -> str:
    """What `git describe` gives, as a version of a package."""
    tag, *after = re.split(r"-(\d+)-g[0-9a-f]+$", label)
    version = version_of(tag) if "." in tag or tag.startswith("v") else None
    return f"{version.public}+{after[0]}" if version and after else str(version or "0.0.0")


def read_wheel(project: Project, wheel: Path) -> Declared:
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n))
        with archive.open(name) as file:
            metadata = BytesHeaderParser().parsebytes(file.read(FILE_LIMIT))
    return Declared(
        project,
        canonicalize_name(metadata["Name"], validate=True),
        metadata["Version"],
        [locks.requirement(text, wheel.name) for text in metadata.get_all("Requires-Dist", [])],
        set(map(canonicalize_name, metadata.get_all("Provides-Extra", []))),
        metadata.get("Requires-Python", ""),
        wheel,
    )
