"""Resolve, download and install packages. Whatever has to be built is built in the Tomb."""

import os
import re
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lychd.forge import locks, source_releases
from lychd.forge.backends import Backends
from lychd.forge.bytecode import compile_bytecode
from lychd.forge.needs import for_index
from lychd.forge.project import Project
from lychd.forge.python import Python, uv
from lychd.forge.wheelhouse import Wheelhouse, pin_of
from lychd.home import Home
from lychd_base import cache, files
from lychd_base.errors import LychdError, Unfit
from lychd_base.programs import Result
from lychd_crypt.upstream import shown
from lychd_tomb.job import Runner

# uv has to consider source releases, or it would settle for an older version that has wheels, but
# it must not build one here. So its Python ends at once, unless it is asked to describe itself.
_NO_BUILDS = (
    "import os, sys; sys.flags.isolated and b'get_interpreter_info' in "
    "open('/proc/self/cmdline', 'rb').read() or os._exit(97)\n"
)
_UNBUILT = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==([^`]+)`")
_NOT_ITS_FAULT = "Request failed|Failed to fetch|error sending request|HTTP status|timeout|os error"


@dataclass
class Packages:
    home: Home
    python: Python
    indexes: Sequence[str]
    in_tomb: Runner
    timeout: float
    hidden: Sequence[Path] = ()
    hashes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    _underway: set[str] = field(default_factory=set)  # environments for back ends
    _built: set[str] = field(default_factory=set)  # source releases
    _building: threading.RLock = field(default_factory=threading.RLock)  # either needs the other

    @property
    def key(self) -> str:
        return files.digest(str(self.python.executable), self.python.version, list(self.indexes))

    @property
    def _wheelhouse(self) -> Wheelhouse:
        return Wheelhouse(cache.once(f"wheels/{self.key}", Path.mkdir))

    @property
    def backends(self) -> Backends:
        return Backends(self.python, self.in_tomb, self.timeout, self.hidden, self._builder)

    @property
    def _where(self) -> list[str]:
        *first, last = self.indexes or [""]
        return [
            *(f"--index={url}" for url in first),
            *([f"--default-index={last}"] if last else []),
        ]

    @property
    def _no_builds(self) -> list[str]:
        resolver = cache.once(f"resolvers/{self.key}", self._make_resolver)
        return ["--no-build-isolation", "--python", str(resolver)]

    def _uv(self, *args: str | Path) -> Result:
        links = ("--find-links", self._wheelhouse.folder)
        return uv("pip", *args, *self._where, *links, "--quiet", check=False)

    def lock(self, folder: Path, settings: Path) -> Path | None:
        """Run `uv lock` on a folder that LychD wrote, and that holds no code.

        If a source release has to be built to learn what it requires, returns its wheel instead.
        """
        args = ["--project", str(folder), "--config-file", str(settings), *self._no_builds]
        if not (result := uv("lock", *args, *self._where, "--quiet", check=False)).code:
            return None
        if not (unbuilt := _UNBUILT.search(result.err)):
            raise _failure("The requirements cannot be met", result)
        self._supply(unbuilt, set())
        return next(self._wheelhouse.wheels(locks.pin(unbuilt[1], unbuilt[2])))

    def resolve(
        self,
        requirements: Collection[str],
        preferred: Collection[str] = (),
        **lists: Collection[str],
    ) -> dict[str, str]:
        """Versions by name. `lists` are uv's: constraints, overrides, excludes."""
        if not requirements:
            return {}
        with self.home.scratch() as scratch:
            args = ["compile", _listing(scratch / "in.txt", requirements), *self._no_builds]
            args += ["--no-header", "--no-annotate"]
            args += ["--output-file", _listing(scratch / "out.txt", preferred)]
            for kind, lines in lists.items():
                args += [f"--{kind}", _listing(scratch / f"{kind}.txt", lines)] if lines else []
            tried: set[str] = set()
            while (result := self._uv(*args)).code:
                if not self._supply(_UNBUILT.search(result.err), tried):
                    raise _failure("The requirements cannot be met", result)
            pins = (line.partition("==") for line in (scratch / "out.txt").read_text().split())
            return {name: version for name, _, version in pins}

    def _make_resolver(self, env: Path) -> None:
        self._make_env(env)
        (self.python.site_packages(env) / "no_builds.pth").write_text(_NO_BUILDS)

    def _make_env(self, env: Path) -> None:
        uv("venv", "--quiet", "--no-project", "--python", self.python.executable, env)

    def install(self, env: Path, pins: Mapping[str, str], wheels: Sequence[Path] = ()) -> None:
        """Make an environment in one go: uv would run the .pth files of one that has packages."""
        with self.home.scratch() as scratch:
            offline = ["--offline"]  # what the cache holds needs no index
            tried: set[str] = set()
            while True:
                files.remove(env)
                self._make_env(env)
                if not (pins or wheels):
                    return
                lines = [self._to_install(name, version) for name, version in pins.items()]
                args = ["--requirements", _listing(scratch / "pins.txt", lines)] if lines else []
                args += ["--python", str(env), "--no-deps", "--no-build", *offline]
                if not (result := self._uv("install", *args, *wheels)).code:
                    return
                unbuilt = re.search(r"Because ([\w.-]+)==(\S+) has no (usable )?wheels", result.err)
                was_killed = result.code not in (1, 2)  # as by Ctrl-C, which a thread never sees
                if was_killed or not (offline or self._supply(unbuilt, tried)):
                    raise _failure("The locked packages cannot be installed", result)
                offline = []

    def lock_line(self, name: str, version: str) -> str:
        hashes = self.hashes.get(locks.pin(name, version), [])
        is_built_here = hashes and self._own_wheel(name, version)  # they are then the source's
        return " --hash=".join([f"{name}=={version}", *([] if is_built_here else hashes)])

    def _to_install(self, name: str, version: str) -> str:
        """Without its hash, uv would take an earlier wheel of the same name from its cache."""
        if self.hashes.get(locks.pin(name, version)) and (wheel := self._own_wheel(name, version)):
            return f"{name}=={version} --hash=sha256:{files.file_digest(wheel)}"
        return self.lock_line(name, version)

    def _own_wheel(self, name: str, version: str) -> Path | None:
        """The wheel that the Tomb has built from the source release that is locked, if any."""
        pin, kept = locks.pin(name, version), self._wheelhouse
        with self._building:
            if not (origin := kept.origin(pin)):
                return None
            if origin not in self.hashes[pin]:
                self._build_release(name, version)  # an index may publish a version again
            return next(kept.wheels(pin), None)

    def _supply(self, unbuilt: re.Match[str] | None, tried: set[str]) -> bool:
        """Build the release that uv has named. False if that cannot help."""
        if not unbuilt or (pin := locks.pin(unbuilt[1], unbuilt[2])) in tried:
            return False
        tried.add(pin)
        with self._building:
            if pin not in self._built:
                self._build_release(unbuilt[1], unbuilt[2])
        return True

    def _build_release(self, name: str, version: str) -> None:
        pin = locks.pin(name, version)
        with self.home.scratch() as scratch:
            archive = source_releases.download(self.indexes, name, version, scratch)
            origin = f"sha256:{files.file_digest(archive)}"
            if origin not in (self.hashes.get(pin) or [origin]):
                raise Unfit(
                    f"The source release of {name} {version} is not the one that is locked."
                )
            root = source_releases.unpack(self.in_tomb, self.python, archive, scratch / "source")
            wheel, _ = self.backends.build(Project(root), root, scratch / "out", editable=False)
            if pin_of(wheel) != pin:
                raise Unfit(f"The source release of {name} {version} built {wheel.name}.")
            self._wheelhouse.store(wheel, origin)
        self._built.add(pin)  # no sooner, or another thread would not learn why it failed

    def _builder(self, requires: Sequence[str]) -> Path:
        parsed = (locks.requirement(text, "The build requirements") for text in requires)
        wanted = sorted({for_index(found) for found in parsed if self.python.wants(found.marker)})
        name = f"builders/{files.digest(self.key, wanted)}"

        def fill(env: Path) -> None:
            self.install(env, self.resolve(wanted))
            self.compile([env], shared=True)

        with self._building:
            if name in self._underway:
                raise Unfit(f"Building {', '.join(wanted)} needs those same packages.")
            self._underway.add(name)
            try:
                return cache.once(name, fill)
            finally:
                self._underway.discard(name)

    def compile(self, folders: Sequence[Path], *, shared: bool) -> None:
        compile_bytecode(self.python.executable, folders, shared=shared)


def default_indexes() -> list[str]:
    """The index that the operator's uv would use; none stands for uv's own default."""
    return list(
        filter(None, [os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")])
    )


def _listing(path: Path, lines: Collection[str]) -> str:
    path.write_text("".join(f"{line}\n" for line in sorted(lines)))
    return str(path)


def _failure(what: str, result: Result) -> LychdError:
    said = shown(result.err)
    if result.code not in (1, 2) or re.search(_NOT_ITS_FAULT, said):
        return LychdError(f"uv could not get packages: {said}", "Check the network, and retry.")
    causes = re.findall(r"(?:cause|error): (.*)", said) or [said]
    return Unfit(f"{what}: {causes[-1]}", trace=said)
