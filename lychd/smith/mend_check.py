"""Run the operator's check in the Tomb, on a copy of a folder that appears at the folder's path."""

import ast
import os
import re
import shlex
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lychd.forge.python import inspect
from lychd.smith import api
from lychd.smith.api import syntax
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_tomb import bubblewrap
from lychd_tomb.job import OUTBOX, Ended, Job, Mount

_LEFT_OUT = {".git", ".jj", "__pycache__"}
_NOT_IMPORTED = {"test", "tests", "docs", "examples", "setup.py", "conftest.py"}
# The Tomb has its own of these, and a path within a command must not replace them.
_THE_TOMBS_OWN = [*bubblewrap.SYSTEM, *map(Path, ("/dev", "/proc", "/sys", "/etc", "/run"))]
_TOO_WIDE = {*map(Path, ("/", "/tmp", "/var", "/var/tmp", "/home")), Path.home()}
_SETTINGS = ("DJANGO_SETTINGS_MODULE", "PYTHONWARNINGS", "PYTHONUTF8", "PYTHONHASHSEED", "TZ")


class Check:
    def __init__(
        self, folder: Path, command: str, venvs: Sequence[Path], timeout: float, scratch: Path
    ) -> None:
        self.given, self.folder = Path(os.path.abspath(folder)), folder.resolve()
        self.command, self.timeout, self.scratch = command, timeout, scratch
        self.venvs = [venv.resolve() for venv in venvs]
        entries = filter(None, os.environ.get("PYTHONPATH", "").split(":"))
        self.python_path = [os.path.abspath(self.folder / entry) for entry in entries]
        self._shown: dict[Path, Path] = {}

    def listen(self, venv: Path) -> tuple[bool, list[api.Caught]]:
        """Whether the check passes on the code as it is, and the warnings that it gave."""
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        variables = api.listening(OUTBOX / "warnings")
        ended = self.run(venv, {}, variables, [Mount(out, OUTBOX, writable=True)])
        return not ended.code, api.read_caught(out / "warnings", self.folder)

    def run(
        self,
        venv: Path,
        edited: Mapping[str, bytes],
        variables: Mapping[str, str] | None = None,
        extra: Sequence[Mount] = (),
    ) -> Ended:
        if not (venv / "bin/python").exists():
            raise LychdError(f"{venv}/bin/python is missing.", "Make the environment again.")
        venv = venv.resolve()
        copy = self._copy(self.folder)
        for name, data in edited.items():
            (copy / name).write_bytes(data)
        mounts = {self.folder: Mount(copy, self.folder, writable=True)}
        own = inspect(Path(os.path.realpath(sys.executable)))
        for path in sorted({self.given, *self._needed(venv)}, key=lambda path: len(path.parts)):
            if mount := self._mount(path, copy, [own.prefix, *mounts]):
                mounts[path] = mount
        env = {name: os.environ[name] for name in _SETTINGS if name in os.environ}
        env |= {"PATH": f"{venv}/bin:/usr/local/bin:/usr/bin:/bin", "VIRTUAL_ENV": str(venv)}
        env |= variables or {}
        search = [env.get("PYTHONPATH"), *self.python_path]
        if not self.installed_copies(venv):  # or the check would pass here, and nowhere else
            search += map(str, self._roots())
        env["PYTHONPATH"] = ":".join(filter(None, search))
        argv = ["/bin/sh", "-c", self.command]
        shown = [*mounts.values(), *extra]
        job = Job(own.executable, own.prefix, argv, self.folder, self.timeout, shown, env)
        return bubblewrap.run(job)

    def installed_copies(self, venv: Path) -> list[Path]:
        """Modules of the folder's names, which the check may import in place of the repair."""
        own = self._roots()
        names = {one.name for root in own for one in root.glob("*.py")}
        names |= {one.parent.name for root in own for one in root.glob("*/__init__.py")}
        others = [root for root in api.Environment.of(venv).roots if root not in own]
        found = (root / name for root in others for name in sorted(names - _NOT_IMPORTED))
        return [path for path in found if path.exists()]

    def _roots(self) -> list[Path]:
        """The folders from which the code's top modules are imported."""
        if (self.folder / "__init__.py").exists():
            return []
        source = self.folder / "src"
        return [
            source if source.is_dir() and not (source / "__init__.py").exists() else self.folder
        ]

    def _needed(self, venv: Path) -> Iterator[Path]:
        """The environment, its Python, its editable installs, and what the command names."""
        environment = api.Environment.of(venv)
        yield from (venv, *environment.places)
        step = venv / "bin/python"
        while step.is_symlink():  # each link on the way to the interpreter must be there
            step = Path(os.path.normpath(step.parent / step.readlink()))
            yield step.parent.parent if step.parent.name == "bin" else step
        if environment.standard:
            yield environment.standard.parent.parent
        yield from map(Path, self.python_path)
        try:
            words = shlex.split(self.command)
        except ValueError:
            words = []  # the shell will say what is wrong with it
        for word in {*words, *re.split(r"""[\s'"=:;,()<>|&]+""", self.command)}:
            if word.startswith("/") or ".." in word.split("/"):
                path = Path(os.path.normpath(self.folder / word))
                inside = [one for one in self.venvs if path.resolve().is_relative_to(one)]
                yield from (path, *inside, *_imported_siblings(path))
                if path.parent.name == "bin" and (path.parent.parent / "pyvenv.cfg").exists():
                    yield path.parent.parent

    def _mount(self, path: Path, copy: Path, above: Sequence[Path]) -> Mount | None:
        if not (os.path.isfile(path) or os.path.isdir(path)):
            return None
        real = path.resolve()
        if real in _TOO_WIDE or any(map(path.is_relative_to, _THE_TOMBS_OWN)):
            return None
        if {".git", ".jj"} & {*real.parts}:
            return None
        is_inner_venv = path in self.venvs and path != self.folder  # the copy leaves it out
        if any(map(path.is_relative_to, above)) and not (
            is_inner_venv and path.is_relative_to(self.folder)
        ):
            return None
        if real.is_relative_to(self.folder) and not any(map(real.is_relative_to, self.venvs)):
            return Mount(copy / real.relative_to(self.folder), path)  # by way of a link
        if real not in self._shown:
            self._shown[real] = self._copy(real) if _is_closed(real) else real
        return Mount(self._shown[real], path)

    def _copy(self, path: Path) -> Path:
        """A copy that the Tomb's user can read, without repositories and inner environments."""
        copy = Path(tempfile.mkdtemp(dir=self.scratch), "copy")
        if not path.is_dir():
            return _copy_file(path, copy)
        copy.mkdir()
        copy.chmod(0o755)
        pending = [path]
        for folder in pending:
            for entry in folder.iterdir():
                target = copy / entry.relative_to(path)
                if entry.name in _LEFT_OUT or entry == self.scratch:
                    continue
                if entry.is_symlink():
                    target.symlink_to(entry.readlink())
                elif entry.is_file():
                    _copy_file(entry, target)
                elif entry.is_dir():
                    target.mkdir()
                    target.chmod(0o755)
                    if path != self.folder or not (entry / "pyvenv.cfg").exists():
                        pending.append(entry)
        return copy


def _imported_siblings(script: Path) -> Iterator[Path]:
    """The rest of a script's folder stays hidden."""
    if script.suffix == ".py" and os.path.isfile(script):
        for node in ast.walk(syntax.parse(script.read_bytes()) or ast.Pass()):
            if isinstance(node, syntax.Import):
                for name in (getattr(node, "module", None) or one.name for one in node.names):
                    top = script.with_name(name.partition(".")[0])
                    yield from (top, top.with_suffix(".py"))


def _copy_file(path: Path, target: Path) -> Path:
    shutil.copyfile(path, target)
    target.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
    return target


def _is_closed(path: Path) -> bool:
    """Whether it must be shown as a copy: it holds a repository, or the Tomb could not read it."""
    if (path / ".git").exists() or (path / ".jj").exists():
        return True
    if os.geteuid():
        return False  # the Tomb runs as the same user
    modes = [path.stat().st_mode]
    if path.is_dir():
        modes += [status.st_mode for _, status in files.walk(path, _LEFT_OUT.__contains__)]
    return any(not mode & stat.S_IROTH for mode in modes)
