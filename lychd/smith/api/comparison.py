"""A folder's code, set into the old environment and into the new."""

import copy
import os
from collections.abc import Collection, Mapping
from pathlib import Path

from lychd.smith.api.environment import Environment
from lychd.smith.api.modules import Finder, Module
from lychd.smith.api.scopes import Source
from lychd.smith.api.things import Class, Thing
from lychd.smith.api.world import World

Lines = Mapping[str, Collection[int]]
DEPTH_LIMIT = 150  # deeper code is slow to follow, and LibCST recurses on the machine's stack
_NOT_RUN = {"build", "dist", "doc", "docs", "example", "examples", "node_modules", "setup.py"}


class Comparison:
    def __init__(
        self, folder: Path, old: Environment, new: Environment, only: Lines | None
    ) -> None:
        self.folder, self.only = Path(os.path.realpath(folder)), only
        self.same_python = old.standard == new.standard
        self.edited: dict[Path, bytes] = {}
        self.stand_ins: dict[str, Thing] = {}
        self._old, self._new = copy.copy(old), copy.copy(new)
        self._old.parsed = new.parsed  # most modules are the same on both sides
        if only is not None:
            self._new.roots = [*new.roots, self.folder / "src", self.folder]
        paths = _python_files(self.folder) if only is None else [self.folder / f for f in only]
        self._paths = [
            path
            for path in paths
            if path.suffix == ".py" and Path(os.path.realpath(path)) == path and path.is_file()
        ]
        self._names = {path: self._module_name(path) for path in self._paths}
        self.refresh()

    def refresh(self) -> None:
        """Read the code again, with the edits so far."""
        own = {name: path for path, name in self._names.items()}
        self.new = World(Finder(self._new, own, self.edited))
        own_before = own if self.only is None else {}
        self.old = World(Finder(self._old, own_before, self.edited), past=True)
        self.old.stand_ins = self.stand_ins
        self.old.seen = self.new.seen = {
            use: (homes[0], cls)
            for use, cls in self._new.classes.items()
            if len(homes := self._homes(cls, use.rpartition(".")[2])) == 1
        }
        self.sources: dict[str, Source] = {
            str(path.relative_to(self.folder)): source
            for path, name in self._names.items()
            if (source := Module(name, path, [], self.new.finder).source)
            and source.depth <= DEPTH_LIMIT
        }

    def covers(self, file: str, first: int, last: int | None = None) -> bool:
        """Whether any of these lines is the folder's own to check and to edit."""
        lines = range(first, (last or first) + 1)
        return self.only is None or any(line in self.only[file] for line in lines)

    def _homes(self, cls: str, member: str) -> list[str]:
        """The old modules in which a class of this name has this member."""
        finder, standard = self.old.finder, self._old.standard
        roots = [root for root in self._old.roots if standard not in (root, root.parent)]
        return [
            module.name
            for top in dict.fromkeys([*finder.listed("", roots), *self._old.mapped])
            for module in finder.below(top)
            if f"class {cls}".encode() in (module.data or b"")
            and isinstance(found := self.old.attribute(module, cls), Class)
            and found.scope.source is module.source
            and self.old.find(found, member)
        ]

    def _module_name(self, path: Path) -> str:
        top = self.folder
        while (top / "__init__.py").exists() and top != top.parent:
            top = top.parent
        named = [root for root in self._new.roots if not (root / "__init__.py").exists()]
        if not (self.folder / "src/__init__.py").exists():
            named.append(top / "src")
        root = max(filter(path.is_relative_to, [*named, top]), key=lambda root: len(root.parts))
        parts = path.relative_to(root).with_suffix("").parts
        return ".".join(part.replace(".", "_") for part in parts if part != "__init__")


def _python_files(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        if "pyvenv.cfg" in names and here != folder:
            folders.clear()
            continue
        passed_over = _NOT_RUN if here == folder and "__init__.py" not in names else ()
        folders[:] = sorted(n for n in folders if n not in passed_over and not n.startswith("."))
        found += [here / name for name in sorted(names) if name not in passed_over]
    return found
