"""`lychd doctor`: try each thing that an update relies on, the way that an update would."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from lychd import codex, sandbox, secrets, stores
from lychd.body import Body
from lychd.codex import Codex
from lychd.codex.upstream import Upstream
from lychd.entity.examine import look
from lychd.entity.host import Host
from lychd.forge import python
from lychd.home import Home
from lychd.host import containers
from lychd.reactor import handover
from lychd.vessel import Vessel
from lychd_base import cache, files, programs, tools
from lychd_base.errors import LychdError
from lychd_snapshots.postgres import dumps
from lychd_snapshots.snapshot import require_space
from lychd_snapshots.stores import Store
from lychd_tomb.job import Job

LEAST_FREE = 512 << 20  # for a build, in the home and in the cache


@dataclass(frozen=True)
class Result:
    name: str
    state: Literal["ok", "failed", "not used", "not checked"]
    detail: str
    fix: str = ""


class _NotUsed(Exception):
    pass


class _NotChecked(Exception):
    pass


class Doctor:
    def __init__(self, home: Home) -> None:
        self.home = home

    def results(self) -> Iterator[Result]:
        checks: dict[str, tuple[Callable[[], str], str]] = {
            "codex": (self.settings, f"Correct {self.home.codex_file}."),
            "secrets": (self.secrets, "Put the secret where the Codex says it is."),
            "git": (lambda: _version("git"), "Install git."),
            "jj": (lambda: _version(tools.jj()), "Install jj 0.40 or later."),
            "uv": (lambda: python.uv("--version").out.strip(), "Install LychD again."),
            "sandbox": (self.sandbox, "See 'Requirements' in LychD's README."),
            "container engine": (self.engine, "Start podman's socket."),
            "database": (self.database, "Restore it from a backup; see also snapshots/."),
            "disk space": (self.disk, "Free some space; `lychd gc` may help."),
            "models": (self.models, "Start its server, or correct `url` in the Codex."),
            "extensions": (self.extensions, "Mend it, or take it out of `enable` under [entity]."),
        }
        for name, (check, fix) in checks.items():
            try:
                yield Result(name, "ok", check())
            except _NotUsed as why:
                yield Result(name, "not used", str(why))
            except _NotChecked:
                yield Result(name, "not checked", "the Codex is wrong")
            except LychdError as error:
                yield Result(name, "failed", error.message, error.hint or fix)
            except (OSError, sqlite3.Error) as error:
                yield Result(name, "failed", f"{error}.", fix)

    def _read(self) -> codex.Resident:
        return self.home.codex() if self.home.has_body else codex.resident(self.home.codex_file)

    @cached_property
    def codex(self) -> codex.Resident:
        try:
            return self._read()
        except LychdError:
            raise _NotChecked from None

    @property
    def body(self) -> Body:
        if not isinstance(self.codex, Codex):
            raise _NotUsed("this home has no body")
        return Body(self.home, self.home.active(), self.codex)

    def settings(self) -> str:
        if not (self.home.has_body or self.home.codex_file.exists()):
            raise _NotUsed(f"{self.home.root} has none yet; `lychd init` writes it")
        if isinstance(settings := self._read(), Codex) and not settings.body.processes:
            raise LychdError("It does not say how to run the body.", "Set `run` under [body].")
        return str(self.home.codex_file)

    def secrets(self) -> str:
        listed = self.codex.secrets if isinstance(self.codex, Codex) else self.codex.own_secrets
        for name, secret in listed.items():
            secrets.read(self.home, name, secret)
        if not listed:
            raise _NotUsed("the Codex refers to none")
        return f"{len(listed)} can be read"

    def sandbox(self) -> str:
        try:
            settings = self.body.codex
        except (_NotUsed, _NotChecked):
            settings = Codex(upstream=Upstream(url="none", branch="main"))
        ours = python.choose([], None, None, None)
        argv = [str(ours.executable), "-c", "import os; print(os.getuid())"]
        ended = sandbox.run(settings, Job(ours.executable, ours.prefix, argv, Path("/tmp"), 120))
        if ended.code:
            raise LychdError(f"A trial job in the Tomb failed: {ended.output.strip()}")
        return f"a job ran in {settings.tomb.backend}, as user {ended.output.strip()}"

    def engine(self) -> str:
        from lychd_tomb import engine

        settings = self.body.codex
        sockets = [settings.forge.engine] * settings.forge.container
        sockets += [settings.tomb.engine] * (settings.tomb.backend == "container")
        if not sockets:
            raise _NotUsed("neither the body nor the Tomb uses containers")
        for socket in sockets:
            with engine.connect(socket) as client:
                version = client.version()["Version"]
        containers.require_host(self.home, settings)
        return f"version {version} answers"

    @property
    def stores(self) -> dict[str, Store]:
        paths = handover.stores(self.home, Vessel(self.home).journal, self.body.codex)
        return {**paths, **stores.servers(self.body)}

    def database(self) -> str:
        if not self.body.codex.phylactery.database:
            raise _NotUsed("the Codex names none")
        said = []
        for name, store in self.stores.items():
            if not store.exists():
                said.append(f"{name} does not exist yet")
            elif not isinstance(store, Path):
                dumps.require_readable(store)
                said.append(f"{name} answers, and {store.program_folder()} has its programs")
            elif files.is_database(store) or name == self.body.codex.phylactery.database:
                with closing(sqlite3.connect(f"{store.as_uri()}?mode=rw", uri=True)) as db:
                    if (found := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                        raise LychdError(f"{store} is damaged: {found}")
                said.append(f"{name} passes SQLite's quick check")
        return "; ".join(said)

    def disk(self) -> str:
        said = []
        for what, path in {"home": self.home.root, "cache": cache.root()}.items():
            free = shutil.disk_usage(next(filter(Path.exists, (path, *path.parents)))).free
            if free < LEAST_FREE:
                raise LychdError(f"The disk of {path} has only {free >> 20} MiB free.")
            said.append(f"{free / (1 << 30):.1f} GiB free for the {what}")
        if self.home.has_body:
            try:
                require_space(self.home.root, self.stores, copies=3)
            except _NotChecked:
                said.append("the data was not measured")
        return ", ".join(said)

    def models(self) -> str:
        from lychd.doctor.models import ask_each

        if not (said := ask_each(self.home, self.codex)):
            raise _NotUsed("the Codex names none")
        return "; ".join(said)

    def extensions(self) -> str:
        if not self.codex.enabled:
            raise _NotUsed("the Vessel has none enabled")
        with closing(Host(self.home)) as host:
            if faults := [f"{n}: {f}" for n in host.enabled if (f := look(host, n).fault)]:
                raise LychdError(" ".join(faults))
        return f"{', '.join(self.codex.enabled)} load, and their state reads"


def _version(program: str | Path) -> str:
    return programs.run([program, "--version"], env={}).out.strip()
