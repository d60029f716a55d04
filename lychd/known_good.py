"""Where LychD is its own body: the generation of it that last settled, which commands and the
Reactor run from. During a switch it stays the old one, whichever is active."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from lychd_base import files


def _link(root: Path) -> Path:
    return root / "crypt" / "known-good"


def is_kept(root: Path) -> bool:
    return _link(root).is_symlink()


def mark(root: Path, generation: int) -> None:
    files.link(_link(root), Path("generations", str(generation)))


def python(root: Path) -> Path:
    """By a path that outlasts generations. For any other body, the Python that runs this LychD."""
    return _link(root) / "env/bin/python" if is_kept(root) else Path(sys.executable)


def _resolved(root: Path) -> str:
    """Or else later imports would come from whatever the link leads to by then."""
    return str(_link(root).resolve() / "env/bin/python")


def hand_over(root: Path) -> None:
    """Become the home's own LychD. One that is called by its path in a generation stays itself."""
    if is_kept(root) and not Path(sys.prefix).is_relative_to(root / "crypt/generations"):
        os.execv(_resolved(root), [_resolved(root), "-P", "-m", "lychd", *sys.argv[1:]])


def renew(root: Path, variables: Mapping[str, str] | None = None) -> None:
    """Begin this program anew in the same process, if another LychD is the known-good one."""
    if is_kept(root) and (program := _resolved(root)) != sys.executable:
        os.execve(program, [program, *sys.orig_argv[1:]], {**os.environ, **(variables or {})})
