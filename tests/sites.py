"""An upstream repository and a home, driven through the real command line."""

import itertools
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.parse
import urllib.request
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import tomlkit

from lychd.home import Home
from lychd.reactor import processes

SHOP = Path(__file__).parent / "shop"
SECRET = "hunter2-correct-horse"
ADD_COLOUR = "ALTER TABLE items ADD colour TEXT\n-- down\nALTER TABLE items DROP colour"
ONE_WAY = "ALTER TABLE items ADD colour TEXT\n-- down\nSELECT no_way_back()"
# Edits to shop.py, as (old, new).
HOWDY = ('"hello"', '"howdy"')
DIES_LIVE = ("def serve():\n", "def serve():\n    assert not LIVE, 'the real settings are wrong'\n")

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_PORTS_EACH = 300
_turns = itertools.count(os.getpid())


def at_boot(code):
    return ("def serve():\n", f"def serve():\n    {code}\n")


def git(folder, *args):
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@localhost"]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(
        ["git", *identity, *map(str, args)], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def change(folder, files):
    """For each path: its new text, an (old, new) edit, a list of edits, or None to delete it."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        elif isinstance(content, str):
            path.write_text(content)
        else:
            for old, new in content if isinstance(content, list) else [content]:
                assert old in path.read_text()
                path.write_text(path.read_text().replace(old, new, 1))


def choose(path, text):
    """Resolve a file's conflict."""
    marked = Path(path).read_text()
    Path(path).write_text(re.sub(r"<<<<<<<.*>>>>>>>.*?\n", text, marked, flags=re.S))


def commit(folder, message, files=None):
    change(folder, files or {})
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def repository(folder, files):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit(folder, "Begin", files)
    return folder


def free_port():
    """Below the range that the kernel hands out, and never one of another worker's: that one may
    be free only while its daemon restarts. A worker takes its own in turn, again and again."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    for turn in itertools.islice(_turns, _PORTS_EACH):
        port = 12000 + _PORTS_EACH * (worker % 66) + turn % _PORTS_EACH
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no free port")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except OSError:
            pass
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Site:
    def __init__(self, root):
        self.root, self.port, self.version = root, free_port(), 1
        self.upstream, self.home = root / "upstream", root / "home"
        self.local, self.data = self.home / "crypt/core", self.home / "data"
        self.url = f"http://127.0.0.1:{self.port}/"
        self.env = dict(os.environ)
        shutil.copytree(SHOP, self.upstream, ignore=shutil.ignore_patterns("__pycache__"))
        repository(self.upstream, {})

    def codex(self, **tables):
        """A Codex file for the shop. A key set to None is left out."""
        settings = {
            "body": {
                "run": "python shop.py",
                "health": self.url,
                "probation": 0.1,
                "persist": [".env"],
                "env": {"PORT": str(self.port)},
            },
            "phylactery": {
                "url": "sqlite:///shop.db",
                "migrate": "python migrate.py",
                "downgrade": "python migrate.py {revision}",
            },
        }
        for name, table in tables.items():
            merged = settings.get(name, {}) | table
            settings[name] = {key: value for key, value in merged.items() if value is not None}
        (self.root / "given.toml").write_text(tomlkit.dumps(settings))
        return self.root / "given.toml"

    def start(self, **tables):
        self.lychd("init", self.upstream, "--codex", self.codex(**tables))
        (self.data / ".env").write_text(f"TOKEN={SECRET}\n")
        self.lychd("up")
        return self

    def configure(self, table, **values):
        document = tomlkit.parse((self.home / "codex.toml").read_text())
        document.setdefault(table, {}).update(values)
        (self.home / "codex.toml").write_text(tomlkit.dumps(document))

    def release(self, files=None):
        """Upstream's next version, with these changes."""
        self.version += 1
        bump = (f'VERSION = "{self.version - 1}"', f'VERSION = "{self.version}"')
        change(self.upstream, {"shop.py": bump})
        return commit(self.upstream, f"Release {self.version}", files)

    def argv(self, *args):
        return [sys.executable, "-m", "lychd", "--home", str(self.home), *map(str, args)]

    def call(self, *args, code=0):
        done = subprocess.run(
            self.argv(*args), env=self.env, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        assert done.returncode == code, done.stdout[-6000:] + done.stderr
        assert code not in (1, 2) or "lychd/cli" not in done.stderr, done.stderr  # no traceback
        return done

    def text(self, *args, code=0):
        done = self.call(*args, code=code)
        return done.stdout + done.stderr

    def lychd(self, *args, code=0):
        return json.loads(self.call(*args, "--json", code=code).stdout)

    def launch(self, *args):
        quiet = subprocess.DEVNULL
        return subprocess.Popen(self.argv(*args), env=self.env, stdout=quiet, stderr=quiet)

    def candidate(self, *args):
        """The record of a cycle that waits for consent."""
        return self.lychd("evolve", *args, code=3)["record"]

    def rejection(self, *args):
        result = self.lychd("evolve", *args, code=4)
        assert result["outcome"] == "rejected"
        return result["record"]

    def promote(self, *args):
        self.candidate(*args)
        result = self.lychd("approve")
        assert result["outcome"] == "promoted"
        return result["record"]

    def python(self, code):
        return self.call("run", "--", "python", "-c", code).stdout.strip()

    def request(self, path="", data=None, **options):
        request = urllib.request.Request(self.url + path, data, **options)
        with _direct.open(request, timeout=30) as answer:
            return answer.read().decode()

    def get(self, expression=""):
        return json.loads(self.request(expression and "?" + urllib.parse.quote(expression)))

    def post(self, name):
        return json.loads(self.request(data=name.encode()))

    def sql(self, query, path=None):
        with closing(sqlite3.connect(path or self.data / "shop.db")) as database, database:
            return database.execute(query).fetchall()

    def columns(self):
        return [row[1] for row in self.sql("PRAGMA table_info(items)")]

    def step(self):
        """The state of the newest cycle and the step that it has reached."""
        query = "SELECT state, json_extract(record, '$.step') FROM cycles ORDER BY id DESC"
        return self.sql(query, self.home / "journal.db")[0]

    @contextmanager
    def writer(self):
        """A client that keeps writing. Yields the list of the writes that were acknowledged."""
        acknowledged, done = [], threading.Event()

        def write():
            for number in range(20000):
                try:
                    self.post(f"write {number}")
                    acknowledged.append(f"write {number}")
                except Exception:  # down, or cut off: not acknowledged
                    pass
                if done.wait(0.02):
                    return

        thread = threading.Thread(target=write)
        thread.start()
        try:
            yield acknowledged
        finally:
            done.set()
            thread.join()

    def reactors(self):
        """This home's keeper and Reactor, in that order."""
        wanted = ["lychd.reactor", str(self.home)]
        found = [
            p for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [])[-2:] == wanted
        ]
        return sorted(found, key=lambda process: process.ppid() in {p.pid for p in found})

    def close(self):
        for process in self.reactors():
            try:
                process.kill()
            except psutil.NoSuchProcess:
                continue
        processes.stop(Home(self.home), 0)
