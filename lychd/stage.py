"""A throw-away world in the Tomb, laid out like the live one, in which a generation can run."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from shlex import quote

from lychd import persist, sandbox, stage_home
from lychd.body import Body
from lychd.codex import CORE
from lychd.stage_server import StageServer
from lychd_base import files
from lychd_snapshots.copying import copy
from lychd_snapshots.postgres.saved import Saved
from lychd_snapshots.stores import Copy
from lychd_snapshots.survey import Survey, survey
from lychd_tomb import returns
from lychd_tomb.job import OUTBOX, Ended, Job, Mount, visible
from lychd_tomb.watch import watching

_UNHEARD = {"LYCHD_ASK": "/tmp/ask"}  # unapproved code asks for a cycle in vain


def private_paths(body: Body) -> list[Path]:
    """What the Tomb must not see, even where it lies within a system folder such as /usr/local."""
    home = body.home
    data = home.stores([*body.codex.linked, *body.stores]).values()
    at = body.codex.phylactery.address
    socket = [Path(at.host, f".s.PGSQL.{at.port}")] if at and at.host.startswith("/") else []
    return [home.root, *data, *socket, *home.secret_files(body.codex), *home.adopted()]


class Stage:
    """Copies of `data`, by store, appear at the live paths; what else is persisted is empty."""

    def __init__(self, body: Body, scratch: Path, data: Mapping[str, Copy] | None = None) -> None:
        self.body, self.scratch = body, scratch
        home = body.home
        self.sources = _as_sealed(body, scratch / "sources")
        self._surveys: dict[str, Survey] = {}
        places = {home.data}
        for live in body.stores.values():
            if not live.is_relative_to(home.data):
                places.add(live if live.is_dir() else live.parent)  # SQLite writes beside its file
        outermost = sorted(place for place in places if not places.intersection(place.parents))
        self._places = {place: scratch / f"place-{n}" for n, place in enumerate(outermost)}
        self._stand_in(home.data).mkdir(parents=True)
        for stand_in in self._places.values():
            stand_in.mkdir(exist_ok=True)
        self.stores = {name: self._stand_in(live) for name, live in body.stores.items()}
        for name, stand_in in self.stores.items():
            stand_in.parent.mkdir(parents=True, exist_ok=True)
            if data and isinstance(saved := data.get(name), Path) and saved.exists():
                copy(saved, stand_in, quiet=True)
        # Whether any job looked at the database or, where there is none, at the other stores.
        self.opened = False
        database = body.codex.phylactery.database
        self._server: StageServer | None = None
        if database and body.codex.phylactery.address:
            dump = saved if isinstance(saved := (data or {}).get(database), Saved) else None
            self._server = StageServer(body, scratch, dump, private_paths(body))
            self._principal = [self._server.threshold]
        else:
            self._principal = [self.stores[database]] if database else [*self.stores.values()]
        self._drop_links()
        self._blank_secrets()
        persist.furnish(body, self._stand_in(home.data), like=[home.data, *home.adopted()])
        self._settings = [self._supply(*entry) for entry in body.codex.tomb.files.items()]

    @cached_property
    def own_home(self) -> Mount:
        """For a job that is a Vessel."""
        return stage_home.make(self.body, self.scratch / "home")

    def _stand_in(self, live: Path) -> Path:
        place = next(place for place in self._places if live.is_relative_to(place))
        return self._places[place] / live.relative_to(place)

    def _blank_secrets(self) -> None:
        """Empty what is private, and came along within the copy of a state folder."""
        body, stores = self.body, self.body.stores.values()
        persisted = body.home.stores(body.codex.body.persist).values()
        for live in (*persisted, *body.home.secret_files(body.codex)):
            holds_a_store = any(store.is_relative_to(live) for store in stores)
            if any(map(live.is_relative_to, stores)) and not holds_a_store:
                path = self._stand_in(live)
                was_folder, existed = path.is_dir(), path.exists()
                files.remove(path)
                if existed:
                    (path.mkdir if was_folder else path.touch)()

    def _supply(self, name: str, text: str) -> Mount | None:
        live = self.body.home.data / name
        if any(map(live.is_relative_to, self._places)):
            path, mount = self._stand_in(live), None
        else:
            path = self.scratch / f"file-{files.digest(name)}"
            mount = Mount(path, live)
        files.remove(path)
        files.write(path, text)
        path.chmod(0o644)
        return mount

    def _drop_links(self) -> None:
        for stand_in in self._places.values():
            returns.drop_outward_links(stand_in)

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        within: str = CORE,
        tests: bool = False,
        as_vessel: bool = False,
        variables: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> tuple[Ended, Path]:
        """Run in a fresh copy of one repository's folder. Also returns the job's outbox.

        `as_vessel` is for code that extends the Vessel: it gets LychD's environment.
        """
        body, generation, server = self.body, self.body.generation, self._server
        env, folder = generation.test_env if tests else generation.env, body.folder(within)
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        shown, is_itself = [env], body.home.is_itself
        if as_vessel and not is_itself:
            env, *shown = stage_home.installation()
        has_home = (as_vessel or is_itself) and not tests
        runs_there = tests or is_itself or not as_vessel
        mounts = [
            *visible(*{env, *shown}),
            *(Mount(tree, body.folder(name), copied=name == within and runs_there)
              for name, tree in self.sources.items()),
            Mount(out, OUTBOX, True),
            *(Mount(stand_in, place, True) for place, stand_in in self._places.items()),
            *filter(None, self._settings),
            *([self.own_home] if has_home else []),
            *([server.mount] if server else []),
        ]  # fmt: skip
        told = body.variables(env) | _UNHEARD | (server.variables if server else {})
        if has_home:
            told["LYCHD_HOME"] = str(self.own_home.target)
        job = Job(
            generation.manifest.python,
            generation.manifest.python_prefix,
            argv if tests else self._gathering(argv),
            folder,
            timeout or body.codex.tomb.timeout,
            mounts,
            told | body.codex.tomb.env | dict(variables or {}),
            body.codex.body.test_services if tests else (),
            private_paths(body),
        )
        absent = [path for path in self._principal if not path.exists()]
        folders = [path for path in self._principal if path.is_dir()]
        inner = [entry for path in folders for entry in path.iterdir() if entry.is_dir()][:1000]
        with (
            server.running(job.timeout) if server else nullcontext(),
            watching([] if tests else [*self._principal, *inner]) as was_opened,
        ):
            ended = sandbox.run(body.codex, job)
            self.opened |= was_opened() or any(path.exists() for path in absent)
        self._drop_links()
        return ended, out

    def _gathering(self, argv: Sequence[str | Path]) -> list[str | Path]:
        """Do afterwards what `persist.gather` does live, before the copy of the sources is gone."""
        script = ['"$@"; status=$?']
        for name in self.stores.keys() & self.body.codex.linked:
            link, live = (
                quote(str(p)) for p in (self.body.generation.src / name, self.body.stores[name])
            )
            script.append(
                f"[ -L {link} ] || [ ! -e {link} ] || (rm -rf {live}; cp -pR {link} {live})"
            )
        return ["/bin/sh", "-c", "; ".join([*script, "exit $status"]), "sh", *argv]

    def survey(self) -> Survey:
        """Of the copies as they are now. Bytes that were surveyed before are not read as rows."""
        phylactery = self.body.codex.phylactery
        if self._server:
            with self._server.running(phylactery.timeout) as server:
                return survey({**self.stores, str(phylactery.address): server})
        state = files.digest([files.tree_digests(place) for place in self._places.values()])
        if state not in self._surveys:
            self._surveys[state] = survey(self.stores)
        return self._surveys[state]


def _as_sealed(body: Body, spare: Path) -> dict[str, Path]:
    """Each repository's folder, less what a live body added: that is data, and may be secret."""
    generation = body.generation
    is_live = generation.folder == (body.home.crypt / "current").resolve()
    names = generation.added() if is_live else generation.added_at_rest
    added = {generation.folder / name for name in names}
    linked = {generation.src / name: body.home.data / name for name in body.codex.linked}
    left_out = added | linked.keys()

    def ignore(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name) in left_out]

    trees = {name: body.folder(name) for name in generation.manifest.sources}
    for name, tree in trees.items():
        if any(path.is_relative_to(tree) for path in added):
            trees[name] = shutil.copytree(tree, spare / name, symlinks=True, ignore=ignore)
            for path, live in linked.items():
                if path.is_relative_to(tree) and path.parent.resolve() == path.parent:
                    files.link(spare / name / path.relative_to(tree), live)
    return trees
