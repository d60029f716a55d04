"""Find a module's file as the import system would, and read it when it is first needed."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from lychd.smith.api import syntax
from lychd.smith.api.environment import Environment, is_within, names_in, read_within
from lychd.smith.api.scopes import Source


@dataclass(eq=False)
class Module:
    name: str
    path: Path | None  # a namespace package has none
    folders: list[Path]  # where its submodules are
    finder: "Finder"

    @cached_property
    def data(self) -> bytes | None:
        """None if it is compiled, or may not be read."""
        if self.path is None:
            return b""
        if self.path in self.finder.edited:
            return self.finder.edited[self.path]
        return read_within(self.path, self.finder.places) if self.path.suffix == ".py" else None

    @cached_property
    def source(self) -> Source | None:
        is_package = self.path is None or self.path.name == "__init__.py"
        if self.data is None:
            return None
        key, parsed = (self.name, is_package, self.data), self.finder.env.parsed
        if key not in parsed:
            parsed[key] = Source(*key, tree) if (tree := syntax.parse(self.data)) else None
        return parsed[key]


class Finder:
    """`own` files, by module name, stand before those of the environment."""

    def __init__(
        self, env: Environment, own: Mapping[str, Path], edited: Mapping[Path, bytes]
    ) -> None:
        self.env, self.own, self.edited = env, own, edited
        self.places = {*env.places, *(path.parent for path in own.values())}
        self.find, self._names = cache(self._find), cache(names_in)

    def _find(self, name: str) -> Module | None:
        parent, _, last = name.rpartition(".")
        above = self.find(parent) if parent else None
        folders = above.folders if above else [] if parent else self.env.roots
        stems = [folder / last for folder in folders]
        stems += filter(None, [self.env.mapped.get(name)])
        found = [(stem, self._file(stem)) for stem in stems]
        path = self.own.get(name) or next((file for _, file in found if file), None)
        # Every folder of that name: a package may extend its path, and to find more is safer.
        inner = [stem for stem in stems if self._is_folder(stem)]
        if path and not path.name.startswith("__init__."):
            inner = []
        if path or inner or any(other.startswith(f"{name}.") for other in self.own):
            return Module(name, path, inner, self)
        return None

    def _is_folder(self, stem: Path) -> bool:
        return stem.name in self._names(stem.parent) and os.path.isdir(stem)

    def _file(self, stem: Path) -> Path | None:
        choices = [(stem.parent, stem.name)]
        if self._is_folder(stem):
            if not is_within(Path(os.path.realpath(stem)), self.places):
                return stem  # a link that leads out: something is there, and stays unread
            choices.insert(0, (stem, "__init__"))
        for folder, base in choices:
            names = [name for name in self._names(folder) if name.startswith(f"{base}.")]
            if f"{base}.py" in names:
                return folder / f"{base}.py"
            if compiled := [name for name in names if name.endswith((".so", ".pyc"))]:
                return folder / compiled[0]
        return None

    def listed(self, prefix: str, folders: list[Path]) -> list[str]:
        stems = {name.removesuffix(".py") for folder in folders for name in self._names(folder)}
        passed_over = {"__init__", "__main__", "__pycache__", "test", "tests", "conftest"}
        return [prefix + stem for stem in sorted(stems - passed_over) if stem.isidentifier()]

    def below(self, name: str) -> Iterator[Module]:
        """A module and all its submodules, less tests."""
        if module := self.find(name):
            yield module
            real = [folder for folder in module.folders if not folder.is_symlink()]
            for inner in self.listed(f"{name}.", real):
                yield from self.below(inner)
