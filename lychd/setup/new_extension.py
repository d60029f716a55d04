"""`extension new`: a small extension of the Vessel that works as it is."""

import re
from collections.abc import Collection
from pathlib import Path
from string import Template

from lychd.codex import CORE
from lychd_base import files
from lychd_base.errors import LychdError

SKELETON = Path(__file__).parent / "skeleton"


def write(name: str, folder: Path, taken: Collection[str]) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}(?<!_)", name):
        raise LychdError(
            f"An extension cannot be called {name!r}.",
            "Use up to 40 small letters, digits and `_`: it names a package and a command.",
        )
    if name in {*taken, CORE, "base", "crypt", "snapshots", "tomb"}:
        raise LychdError(f"LychD has something called {name} already.", "Choose another name.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LychdError(f"{folder} is there already.", "Name a new or empty folder.")
    for source in SKELETON.rglob("*.in"):
        path = str(source.relative_to(SKELETON).with_suffix("")).replace("package", f"lychd_{name}")
        files.write(folder / path, Template(source.read_text()).substitute(name=name))
