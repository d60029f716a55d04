"""Where LychD is its own body: the generation of it that last settled, which commands and the
Reactor run from. During a switch it stays the old one, whichever is active."""

import os
import sys
from pathlib import Path

from lychd_base import files


def _link(root: Path) -> Path:
    return root / "crypt" / "known-good"


def mark(root: Path, generation: int) -> None:
    files.link(_link(root), Path("generations", str(generation)))


def python(root: Path) -> Path:
    """For any other body, it is the Python that runs this LychD."""
    link = _link(root)
    return link.resolve() / "env/bin/python" if link.exists() else Path(sys.executable)


def hand_over(root: Path) -> None:
    """Become the home's own LychD. One that is called by its path in a generation stays itself."""
    if _link(root).exists() and not Path(sys.prefix).is_relative_to(root / "crypt"):
        program = str(python(root))
        os.execv(program, [program, "-P", "-m", "lychd", *sys.argv[1:]])
