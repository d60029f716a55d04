"""A generation: one sealed, runnable build of the body and its extensions."""

import json
import shutil
import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from lychd_base import files, formats


class Source(BaseModel):
    base: str  # upstream's commit
    tip: str  # with the local changes on top
    label: str  # upstream's commit as people name it


class Manifest(BaseModel):
    format: int = 1
    sources: dict[str, Source]  # by repository
    version: str  # as the body's packaging gives it
    projects: list[str]  # the packages among the sources, by name
    python: Path
    python_prefix: Path
    python_version: str
    pins: dict[str, str]  # what the body runs with
    test_pins: dict[str, str]  # what only its tests need
    wanted: str  # digest of the requirements that led to the pins
    notes: list[str] = []


@dataclass(frozen=True)
class Generation:
    folder: Path

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @property
    def src(self) -> Path:
        return self.folder / "src"

    @property
    def extensions(self) -> Path:
        return self.folder / "extensions"

    @property
    def env(self) -> Path:
        return self.folder / "env"

    @property
    def test_env(self) -> Path:
        """`env` plus the tools of the tests, so that those can hide no missing dependency."""
        return self.folder / "test-env"

    @property
    def lockfile(self) -> Path:
        return self.folder / "requirements.lock"

    @property
    def codex(self) -> Path:
        """The settings with which it was built, or last came up healthy."""
        return self.folder / "codex.toml"

    @property
    def test_results(self) -> Path:
        return self.folder / "tests.json"

    @cached_property
    def manifest(self) -> Manifest:
        path = self.folder / "manifest.json"
        formats.require_known(path, content := json.loads(path.read_bytes()), 1)
        return Manifest.model_validate(content)

    def is_sealed(self) -> bool:
        return (self.folder / "manifest.json").exists()

    def seal(self, manifest: Manifest, *, durable: bool = True) -> None:
        (self.folder / "seal.json").write_text(json.dumps(self._digests()))
        if durable:
            files.sync_file_system(self.folder)
        files.write(self.folder / "manifest.json", manifest.model_dump_json(indent=1))

    def unseal(self) -> None:
        """Comes before deleting it, so that what a crash leaves is not taken for a generation."""
        (self.folder / "manifest.json").unlink(missing_ok=True)

    def strays(self) -> list[str]:
        """Files written or changed since the seal. The environments are read-only to the body."""
        return [name for name, found in self._digests().items() if self._seal.get(name) != found]

    def added(self) -> list[str]:
        """The strays that are new files, or were links: quick to find, since none is read."""
        is_link = {
            f"{root.name}/{name}": stat.S_ISLNK(status.st_mode)
            for root in (self.src, self.extensions)
            for name, status in files.walk(root, "__pycache__".__eq__)
            if not stat.S_ISDIR(status.st_mode)
        }
        was_link = {name: found.startswith("link:") for name, found in self._seal.items()}
        return [name for name in is_link if was_link.get(name) != is_link[name]]

    @cached_property
    def added_at_rest(self) -> list[str]:
        """Of a generation that does not run, where one look is enough."""
        return self.added()

    def copy_as_sealed(self, folder: Path) -> list[str]:
        """Copy the sealed sources and extensions alone. Returns those that have changed since."""
        sealed = {self.folder / name for name in self._seal}

        def unsealed(parent: str, names: list[str]) -> list[str]:
            paths = (Path(parent, name) for name in names)
            return [
                path.name
                for path in paths
                if path.name == "__pycache__"
                or (path not in sealed and (path.is_symlink() or not path.is_dir()))
            ]

        for root in (self.src, self.extensions):
            shutil.copytree(root, folder / root.name, symlinks=True, ignore=unsealed)
        copied = Generation(folder)._digests()
        return [name for name, digest in self._seal.items() if copied.get(name) != digest]

    @cached_property
    def _seal(self) -> dict[str, str]:
        return dict(json.loads((self.folder / "seal.json").read_bytes()))

    def _digests(self) -> dict[str, str]:
        return {
            f"{root.name}/{name}": found
            for root in (self.src, self.extensions)
            for name, found in files.tree_digests(root, "__pycache__".__eq__).items()
        }
