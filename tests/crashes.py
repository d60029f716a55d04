"""The shop, with LychD stopped at chosen points, and what must hold after any crash."""

import itertools
import os
import shutil
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from clusters import site_on
from lychd import cycle
from lychd.home import Home
from lychd.journal import Journal
from lychd.reactor import processes, switch
from lychd_base import files
from sites import ADD_COLOUR, commit, eventually, git


def points(table, steps, action):
    ordered = steps if action == "do" else reversed(steps)
    names = [f"{table}.{step.name}.{action}" for step in ordered if getattr(step, action)]
    return [f"{name}.{when}" for name in names for when in ("before", "after")]


PREPARING, UNPREPARING = (points("cycle", cycle.STEPS, action) for action in ("do", "undo"))
FORWARD, BACKWARD = (points("switch", switch.STEPS, action) for action in ("do", "undo"))
FINISHING = ["finish.before", "finish.after"]  # the Reactor records the end, and then answers
SETTLING = ["consented.before", "settle.before", "settle.after"]  # in the command or the Vessel
_PASSING = ("run", "logs", "tomb", "generations")


class Rig:
    def __init__(self, site):
        self.site, self.home, self.faults = site, Home(site.home), site.root / "faults"
        self.command, self.log = None, site.root / "commands.log"
        self.acknowledged, self.numbers, self.stages = [], itertools.count(), {}
        site.env |= {
            "FAULTS": str(self.faults),
            "PYTHONPATH": str(Path(__file__).parent / "faults"),
        }
        self.arm()

    def start(self, migration=ADD_COLOUR):
        """Generation 1 runs, Local has a change, and upstream has a release with a migration."""
        site, brief = self.site, ("ORDER BY id", "ORDER BY id LIMIT 1")
        commit(site.upstream, "Answer briefly", {"shop.py": brief, "README.md": "old"})
        site.start(body={"probation": 0, "test": ""}).post("apple")
        commit(site.local, "My change", {"mine.py": ""})
        site.release({"migrations/2.sql": migration, "README.md": "new"})
        return self

    def arm(self, armed=(), failing=()):
        files.remove(self.faults)
        for folder, names in {"armed": armed, "failing": failing, "held": ()}.items():
            (self.faults / folder).mkdir(parents=True)
            for name in names:
                (self.faults / folder / name).touch()

    @property
    def unreached(self):
        return sorted(os.listdir(self.faults / "armed"))

    def launch(self, *args):
        with self.log.open("w") as log:
            self.command = subprocess.Popen(
                self.site.argv(*args), env=self.site.env, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log,
            )  # fmt: skip

    def run(self, *args, at_point, until=lambda: False):
        """The command's status. `at_point` is called with each point, while LychD waits there."""
        self.launch(*args)
        deadline = time.monotonic() + 600
        while self.command.poll() is None and not until():
            for held in (self.faults / "held").iterdir():
                with suppress(psutil.NoSuchProcess):  # it died with another that was waiting
                    at_point(held.name, psutil.Process(int(held.read_text())))
                held.unlink()
                deadline = time.monotonic() + 600
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.02)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
        return self.command.poll()

    def await_lock(self):
        """Until the command has done with its imports, and is at work."""

        def has_it():
            with suppress(psutil.Error):
                own = psutil.Process(self.command.pid)
                opened = (file.path for one in (own, *own.children()) for file in one.open_files())
                return any(path.endswith("vessel.lock") for path in opened)

        eventually(lambda: self.command.poll() is not None or has_it(), 600)

    def kill(self, victim):
        """False if there was no such process."""
        doomed = []
        if victim in ("command and children", "everything"):
            with suppress(psutil.NoSuchProcess):
                doomed += psutil.Process(self.command.pid).children(recursive=True)
        if victim in ("command", "command and children", "everything"):
            self.command.kill()
            self.command.wait()
        if victim in ("reactor", "keeper and reactor", "everything"):
            with suppress(psutil.NoSuchProcess):
                found = self.site.reactors()
                doomed += found[-1:] if victim == "reactor" else found
        if victim == "everything":
            doomed += processes.find(self.home)
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return bool(doomed) or "reactor" not in victim

    def close(self):
        if self.command and self.command.poll() is None:
            self.kill("command and children")
        self.site.close()

    @property
    def latest(self):
        with closing(Journal(self.home.journal_file)) as journal:
            return next(journal.cycles())

    @contextmanager
    def writing(self):
        done = threading.Event()

        def write():
            while not done.wait(0.05):
                with suppress(Exception):  # down, or cut off: not acknowledged
                    self.site.post(name := f"write {next(self.numbers)}")
                    self.acknowledged.append(name)

        (thread := threading.Thread(target=write)).start()
        try:
            eventually(lambda: self.acknowledged)
            yield
        finally:
            done.set()
            thread.join()

    def check(self):
        """Says whether all is "old" or "new"."""
        site, latest = self.site, self.latest
        assert latest.settled or latest.state == "awaiting-consent", latest
        seen = "open('README.md').read(), os.environ['LYCHD_GENERATION'], os.listdir('migrations')"
        side, generation, migrations = eventually(lambda: site.get(seen))
        assert int(generation) == self.home.active().number
        assert site.columns() == ["id", "name", "colour"][: 1 + len(migrations)]
        assert (site.local / "README.md").read_text() == side
        assert git(site.local, "status", "--porcelain") == ""
        with closing(Journal(self.home.journal_file)) as journal:
            base = journal.fact("bases")["core"]
        mine = git(site.local, "log", "--format=%s", f"{base}..HEAD")
        if not mine and side == "old":  # generation 1 lacks it, so a rollback sets it aside
            mine = git(site.local, "log", "-1", "--format=%s", "--branches=set-aside")
        assert mine == "My change"
        self._check_writes(latest)
        self._check_nothing_stale()
        return side

    def _check_writes(self, latest):
        query, acknowledged = "SELECT name FROM items", {"apple", *self.acknowledged}
        missing = acknowledged - {name for (name,) in self.site.sql(query)}
        is_failed_rollback = (latest.kind, latest.state) == ("rollback", "rolled-back")
        if missing and (latest.way_back == "displace" or is_failed_rollback):
            for name in missing:
                self.acknowledged.remove(name)
            for folder in latest.displaced:
                missing -= {name for (name,) in self.site.saved_sql(query, Path(folder))}
                if cluster := getattr(self.site, "cluster", None):
                    cluster.sql("DROP DATABASE IF EXISTS looked_at")
        assert not missing, latest

    def _check_nothing_stale(self):
        home = self.home
        repositories = (self.site.local / ".git", home.dream("core").git_dir)
        stale = [lock for folder in repositories for lock in folder.rglob("*.lock")]
        stale += [*home.data.glob(".*lychd*"), *home.control.glob("reserve")]
        assert not stale
        for name in ("vessel.lock", "round.lock"):
            eventually(lambda name=name: files.lock(home.control / name, wait=False)).close()
        if cluster := getattr(self.site, "cluster", None):
            spares = ("lychd_restoring", "lychd_replaced")
            assert not [name for name in cluster.databases() if name.startswith(spares)]
        eventually(lambda: not self._strangers())
        eventually(lambda: len(self.site.reactors()) <= 2)
        eventually(lambda: [*processes.find(home).values()] == ["body"] * 2)  # bubblewrap forks

    def _strangers(self):
        """Whatever names the home, and is neither a Reactor nor a part of the body."""
        known = {*self.site.reactors(), *(body := processes.find(self.home))}
        known.update(child for holder in body for child in holder.children(recursive=True))
        found = psutil.process_iter(["cmdline"])
        return {p for p in found if str(self.home.root) in str(p.info["cmdline"])} - known

    def remember(self, stage):
        """So that many runs can begin from here, without a cycle each."""
        self.site.close()

        def ignore(folder, _):
            return _PASSING if Path(folder) in (self.home.root, self.home.crypt) else ()

        shutil.copytree(self.home.root, self.site.root / stage, symlinks=True, ignore=ignore)
        databases = []
        if cluster := getattr(self.site, "cluster", None):
            cluster.sql(f"CREATE DATABASE {stage} TEMPLATE shop")
            databases = cluster.databases()
        self.stages[stage] = (self.home.generations(), databases)
        self.site.lychd("up")

    def rewind(self, stage):
        self.site.close()
        self.arm()
        self.acknowledged.clear()
        generations, databases = zip(*self.stages.values(), strict=True)
        for generation in set(self.home.generations()).difference(*generations):
            files.remove(generation.folder)
        for path in (*self.home.root.iterdir(), *self.home.crypt.iterdir()):
            if path.name not in (*_PASSING, "crypt"):
                files.remove(path)
        shutil.copytree(self.site.root / stage, self.home.root, symlinks=True, dirs_exist_ok=True)
        if cluster := getattr(self.site, "cluster", None):
            for name in {"shop", *set(cluster.databases()).difference(*databases)}:
                cluster.sql(f"DROP DATABASE {name} (FORCE)")
            cluster.sql(f"CREATE DATABASE shop TEMPLATE {stage} OWNER keeper")
        self.site.lychd("up")
        return self

    def stage(self):
        """Remember the home with the release offered, with it waiting, and with it promoted."""
        self.remember("offered")
        self.site.candidate()
        self.remember("waiting")
        self.site.lychd("approve")
        self.site.post("pear")
        self.remember("promoted")
        return self


@contextmanager
def rig_on(database, folder, home="home"):
    with contextmanager(site_on)(database, folder) as site:
        site.home = folder / home
        site.local, site.data = site.home / "crypt/core", site.home / "data"
        rig = Rig(site)
        try:
            yield rig
        finally:
            rig.close()
