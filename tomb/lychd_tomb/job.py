"""What to run in the Tomb, and all that it may see; the same for every back end."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lychd_base.errors import LychdError

PROGRAMS = Path(__file__).parent / "inside"
INSIDE = Path("/run/lychd/lychd_inside")  # where PROGRAMS appears
OUTBOX = Path("/run/lychd/out")  # by convention, where a job leaves its results


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    writable: bool = False  # only for a throw-away folder: the Tomb's user comes to own it
    copied: bool = False  # the job gets a copy in memory, to do with as it likes


def program(name: str) -> list[str]:
    """The arguments with which a Python in the Tomb runs one of PROGRAMS."""
    find = f"import sys; sys.path.append({str(INSIDE.parent)!r})"
    return ["-c", f"{find}; from {INSIDE.name}.{name} import main; main()"]


def visible(*paths: Path) -> list[Mount]:
    """Show paths where they are, read-only."""
    return [Mount(path, path) for path in paths]


def mountable(path: Path) -> str:
    """podman would read what follows one of these characters as an option of the mount."""
    if re.search(r'[,"\\\n\r]', str(path)):
        raise LychdError(
            f"A container cannot mount {str(path)!r}.",
            "Use a path with no comma, double quote, backslash or line break in it.",
        )
    return str(path)


@dataclass(frozen=True)
class Job:
    python: Path  # a trusted interpreter: not one of an environment
    prefix: Path  # the installation that it belongs to
    argv: Sequence[str | Path]
    cwd: Path
    timeout: float
    mounts: Sequence[Mount] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    services: Sequence[str] = ()  # shell commands that run beside it
    hidden: Sequence[Path] = ()  # masked, should they lie within a visible system folder
    memory: int | None = None  # bytes, for all its processes; by default most of the host's


@dataclass(frozen=True)
class Ended:
    code: int
    output: str  # the end of stdout and stderr together; untrusted


Runner = Callable[[Job], Ended]  # a back end
