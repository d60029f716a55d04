"""Find extensions: those installed with this LychD, and those that a generation brought."""

import importlib
import json
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

import pluggy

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
    brought = json.loads((hosted / "index.json").read_bytes())["modules"] if hosted else {}
    found = {name: Found(module, hosted / root) for name, (root, module) in brought.items()}
    return found | {point.name: Found(point.module) for point in entry_points(group=GROUP)}


def load(found: Found) -> Loaded:
    if found.root and str(found.root) not in sys.path:
        sys.path.append(str(found.root))  # last: it cannot stand in for anything of LychD's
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
