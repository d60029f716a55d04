"""Find extensions: those installed with this LychD, and those that a generation brought."""

import importlib
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

import pluggy

from lychd.entity import promoted
from lychd.entity.hooks import Hooks
from lychd.entity.promoted import GROUP


@dataclass(frozen=True)
class Found:
    module: str
    root: Path | None = None  # of one that is not installed


@dataclass(frozen=True)
class Loaded:
    hooks: dict[str, pluggy.HookImpl]
    migrations: Path
    scripts: list[str]


def find(hosted: Path | None) -> dict[str, Found]:
    brought = promoted.modules(hosted) if hosted else {}
    found = {name: Found(module.name, module.root) for name, module in brought.items()}
    return found | {point.name: Found(point.module) for point in entry_points(group=GROUP)}


_roots: dict[str, Path] = {}  # by package, where this process has been importing it from


def _import_from(root: Path, package: str) -> None:
    """A Vessel outlasts generations, and has to let go of an earlier one's modules."""
    if (earlier := _roots.get(package)) == root:
        return
    if earlier:
        sys.path.remove(str(earlier))
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
    sys.path.append(str(root))  # last: it cannot stand in for anything of LychD's
    _roots[package] = root


def load(found: Found) -> Loaded:
    if found.root:
        _import_from(found.root, found.module.partition(".")[0])
    module: ModuleType = importlib.import_module(found.module)
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(Hooks)
    manager.register(module)
    manager.check_pending()  # a misspelt hook would otherwise never run
    callers = manager.get_hookcallers(module) or []
    migrations = Path(module.__file__ or "").parent / "migrations"
    return Loaded(
        {caller.name: caller.get_hookimpls()[0] for caller in callers},
        migrations,
        sorted(path.stem for path in migrations.glob("[!_.]*.py")),
    )
