"""Give sources their bytecode, from a store that all homes share."""

from collections.abc import Sequence
from pathlib import Path

from lychd_base import cache
from lychd_base.programs import run
from lychd_tomb.job import PROGRAMS


def compile_bytecode(python: Path, folders: Sequence[Path], *, shared: bool) -> None:
    """`shared` bytecode is hard-linked, which is safe only where nothing can write."""
    store = cache.once("bytecode", Path.mkdir)
    how = "link" if shared and store.stat().st_dev == folders[0].stat().st_dev else "copy"
    run([python, "-I", "-S", PROGRAMS / "bytecode.py", store, how, *folders], env={}, tied=True)
