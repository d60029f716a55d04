"""Where modules are found, as data."""

import os
import re
from collections.abc import Sequence, Set
from pathlib import Path

from lychd.smith.api.scopes import Source
from lychd_base.errors import LychdError

FILE_LIMIT = 2 << 20
OUTPUT_READ = 200_000
# An entry of setuptools' `MAPPING`, or the arguments of the `editables` library's `map_module`.
_MAPPED = re.compile(r"""['"]([\w.]+)['"][:,] *['"](/[^'"\n\0]+)['"]""")
_MISSED = (
    re.compile(r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'"),
    re.compile(r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'"),
)
_REFUSED = re.compile(r"from ([\w.]+) import .*\b(\w+)\b(?s:.{0,2000}?)ImportError: (\W*\2\b.*)")
_OF_AN_OBJECT = re.compile(
    r"'(\w+)' object has no attribute '(\w+)'|(\w+)\.(\w+)\(\) got an unexpected keyword"
)


def is_within(real: Path, roots: Set[Path]) -> bool:
    return real in roots or any(parent in roots for parent in real.parents)


def read_within(path: Path, roots: Set[Path]) -> bytes | None:
    """A plain file of sane size, unless a link leads it out of the roots, which are resolved."""
    real = Path(os.path.realpath(path))
    try:
        if is_within(real, roots) and real.is_file():
            return real.read_bytes() if real.stat().st_size <= FILE_LIMIT else None
    except OSError:
        pass
    return None


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


class Environment:
    def __init__(self, roots: Sequence[Path]) -> None:
        self.roots = [Path(os.path.realpath(root)) for root in roots]
        self.mapped: dict[str, Path] = {}  # by editable finders: a module's path, less `.py`
        self.standard: Path | None = None  # the standard library
        self.absent: set[str] = set()  # dotted names that a run has shown to be missing
        self.unbound: set[str] = set()  # and bare ones
        self.rejected: set[str] = set()  # and keywords
        self.refusals: dict[str, str] = {}  # the words with which an import was refused
        self.classes: dict[
            str, str
        ] = {}  # the class of `x`, for each `x.name` that failed in a run
        self.parsed: dict[tuple[str, bool, bytes], Source | None] = {}  # for the next comparison

    @classmethod
    def of(cls, venv: Path) -> "Environment":
        site = next(iter(sorted(venv.glob("lib/*/site-packages"))), None)
        if site is None:
            raise LychdError(
                f"{venv} is not a virtual environment: it has no lib/*/site-packages.",
                "Name the folder that holds pyvenv.cfg.",
            )
        settings = _text(venv / "pyvenv.cfg")
        home = re.search(r"^home *= *([^\0\n]*)", settings, re.MULTILINE)
        python = Path(home[1].strip() if home else venv / "bin", site.parent.name)
        standard = Path(os.path.realpath(python)).parent.parent / "lib" / site.parent.name
        made = cls([standard, standard / "lib-dynload"])
        made.standard = made.roots[0]
        made._add_site(site)
        if re.search(r"^include-system-site-packages *= *true", settings, re.MULTILINE):
            made._add_site(standard / "site-packages")
        return made

    def _add_site(self, site: Path) -> None:
        self.roots.append(site := Path(os.path.realpath(site)))
        for name in names_in(site):
            if name.endswith(".pth"):
                lines = [line.rstrip() for line in _text(site / name).splitlines()]
                paths = [site / line for line in lines if line and os.path.isdir(site / line)]
                self.roots += [Path(os.path.realpath(path)) for path in paths]
            elif name.endswith(".py") and name.lstrip("_").startswith("editable"):
                for module, path in _MAPPED.findall(_text(site / name)):
                    stem = path.removesuffix(".py").removesuffix("/__init__")
                    self.mapped[module] = Path(os.path.realpath(stem))

    def learn(self, output: str) -> bool:
        """Note what a failed run shows and source cannot: missing names, and objects' classes."""
        facts = (self.absent, self.unbound, self.rejected, self.classes)
        known, output = sum(map(len, facts)), output[-OUTPUT_READ:]
        for missed in (found for pattern in _MISSED for found in pattern.finditer(output)):
            self.absent.add(f"{missed['module']}.{missed['name']}")
        self.refusals |= {f"{home}.{name}": text for home, name, text in _REFUSED.findall(output)}
        self.absent.update(self.refusals)
        self.unbound.update(re.findall(r"NameError: name '(\w+)' is not defined", output))
        self.rejected.update(re.findall(r"unexpected keyword argument '(\w+)'", output))
        for found in _OF_AN_OBJECT.finditer(output):
            cls, name = filter(None, found.groups())
            # The last line that the traceback quotes with that name is the one that failed.
            uses = re.findall(rf"(?<![\w.])[\w.]+\.{name}\b", output[: found.start()])
            for use in [one for one in uses if one != f"{cls}.{name}"][-1:]:
                self.classes.setdefault(use, cls)
        return sum(map(len, facts)) > known

    @property
    def places(self) -> list[Path]:
        """All that may be read."""
        mapped = self.mapped.values()
        return [*self.roots, *mapped, *(Path(f"{path}.py") for path in mapped)]


def _text(path: Path) -> str:
    return os.fsdecode(read_within(path, {Path(os.path.realpath(path.parent))}) or b"")
