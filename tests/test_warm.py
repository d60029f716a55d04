"""A program that is started before the stop runs none of its code, and then runs as ever."""

import json
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from uv import find_uv_bin

from crashes import FORWARD, rig_on
from lychd.reactor import processes
from lychd.reactor.warm import program
from lychd_tomb.inside import warm
from lychd_tomb.inside.warm.sitecustomize import LIBRARIES
from sites import ADD_COLOUR, change, eventually

# All that a program can tell of how it was started.
REPORT = """
import json, os, sys
print(json.dumps({
    "modules": [name for name in sys.modules if name.startswith(("jinja2", "csv"))],
    "customized by": getattr(sys.modules.get("sitecustomize"), "__file__", None),
    "path": sys.path, "argv": sys.argv, "whole": sys.orig_argv, "name": __name__,
    "variables": dict(os.environ), "open": sorted(os.listdir("/proc/self/fd")),
    "finders": [getattr(one, "__name__", type(one).__name__) for one in sys.meta_path],
}))
"""


class Started:
    def __init__(self, folder, *words, env=None):
        self.gate, far = socket.socketpair()
        kind = "module" if words[0] == "-m" else "script"
        told = [str(far.fileno()), str(folder), kind, words[words[0] == "-m"]]
        paths = [str(Path(warm.__file__).parent), *(env or {}).values()]
        self.argv, self.log = [sys.executable, "-X", "importtime", *words], folder / "log"
        with far, self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.argv, cwd=folder, stdout=subprocess.PIPE, stderr=log, pass_fds=[far.fileno()],
                env={"PYTHONPATH": ":".join(paths), "LYCHD_WARM": "\n".join(told)},
            )  # fmt: skip
        self.is_waiting = bool(self.gate.recv(1))
        self.imported = {line.split()[-1] for line in self.log.read_text().splitlines()}

    def end(self, *, run):
        with self.gate:
            if run:
                self.gate.send(b".")
                self.gate.recv(1)
        return self.process.communicate()[0]


@pytest.mark.parametrize("words", [["-m", "app", "--port=1"], ["main.py", "x"]])
@pytest.mark.parametrize("env", [{}, {"PYTHONPATH": "/nowhere"}])
def test_it_cannot_tell_that_it_waited(tmp_path, words, env):
    main = "import csv\nfrom app import views\n" + REPORT
    change(tmp_path, {
        "app/__init__.py": '"""Mine."""\n__version__ = "1"\n', "app/__main__.py": main,
        "main.py": main, "app/views.py": "from . import pages\n", "app/pages.py": "import jinja2\n",
    })  # fmt: skip
    started = Started(tmp_path, *words, env=env)

    assert {"csv", "jinja2"} <= started.imported and "app" not in started.imported
    plain = subprocess.check_output(started.argv, cwd=tmp_path, env=env, stderr=subprocess.DEVNULL)
    assert json.loads(started.end(run=True)) == json.loads(plain)


@pytest.mark.parametrize(
    "between",
    [
        "import os; os.environ['MODE'] = 'live'",
        "from patches import patch_all; patch_all()",  # as gevent's
        "import patches",
        "import pluggy",  # a library that is not known to be harmless
        "import absent",
        "import settings",  # a link to the data
        "import this",
        "if True:\n    pass",
        "from app import *",
        "from app import pages",  # a constant, which hides the module
        "__path__ = ''",
    ],
)
def test_no_import_passes_a_statement_that_could_change_it(tmp_path, between):
    change(tmp_path, {
        "data/settings.py": "", "src/main.py": f"import csv\n{between}\nimport patches, jinja2\n",
        "src/patches.py": "open('ran', 'w')", "src/app/__init__.py": "pages = 1",
        "src/app/pages.py": "import jinja2",
    })  # fmt: skip
    if "patches" not in between and "pages" not in between:
        change(tmp_path, {"src/main.py": ("patches, ", "")})
    (tmp_path / "src/settings.py").symlink_to("../data/settings.py")
    started = Started(tmp_path / "src", "main.py")

    assert started.is_waiting and "csv" in started.imported
    assert not {"jinja2", "pluggy", "this"} & started.imported
    assert not started.end(run=False) and not (tmp_path / "src/ran").exists()


@pytest.mark.parametrize(
    "files",
    [
        {"markupsafe.py": "open('ran', 'w')"},  # which jinja2 would import
        {"more/sitecustomize.py": "open('ran', 'w')"},
        {"main.py": "import jinja2.absent\nopen('ran', 'w')"},
        {"main.py": "("},
    ],
)
def test_at_anything_unforeseen_it_ends_with_nothing_run(tmp_path, files):
    change(tmp_path, {"main.py": "import jinja2\nopen('ran', 'w')", **files})
    started = Started(tmp_path, "main.py", env={"PYTHONPATH": str(tmp_path / "more")})

    started.end(run=False)
    assert not started.is_waiting and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("link", ["secrets.py", "secrets", "hmac.py"])  # `secrets` imports `hmac`
def test_a_link_that_leads_nowhere_yet_is_not_passed_over_for_a_library(tmp_path, link):
    change(tmp_path, {"main.py": "import secrets"})
    (tmp_path / link).symlink_to("absent")
    started = Started(tmp_path, "main.py")

    started.end(run=False)
    assert not started.is_waiting


def test_only_a_plain_call_of_the_generations_python_is_started_ahead(tmp_path):
    change(tmp_path, {
        "bin/python": "", "bin/serve": f"#!{tmp_path}/bin/python\n", "bin/wrapper": "#!/bin/sh\n",
        "bin/isolated": f"#!{tmp_path}/bin/python -I\n",
        "lib/python3/site-packages/_virtualenv.pth": "import _virtualenv",
    })  # fmt: skip
    settings = SimpleNamespace(env={})
    body = SimpleNamespace(
        generation=SimpleNamespace(env=tmp_path), codex=SimpleNamespace(body=settings)
    )
    plain = {
        "python -m app --port=1": ("module", "app"),
        "python -u app.py": ("script", "app.py"),
        "serve app:app": ("script", str(tmp_path / "bin/serve")),
    }
    others = [
        "", "python", "python -I app.py", "python -E -m app", "python -c pass", "python app.zip",
        "python a.py && python b.py", "python $APP.py", "A=1 python app.py", "python3 app.py",
        "/usr/bin/python app.py", "wrapper", "isolated", "python a.py\npython b.py",
    ]  # fmt: skip

    assert {command: program(body, command) for command in plain} == plain
    assert not [command for command in others if program(body, command)]
    settings.env = {"PATH": "/usr/bin"}
    assert not program(body, "python app.py")
    settings.env = {}
    change(tmp_path, {"lib/python3/site-packages/agent.pth": "import agent"})
    assert not program(body, "python app.py")


WATCHED = """
import importlib, os, sys
def watch(event, args):
    is_foreign = event == "open" and isinstance(args[0], str) and (
        args[2] & os.O_ACCMODE or not args[0].startswith((*sys.path, "/proc/", "/sys/"))
    )
    acts = ("socket.", "sqlite3.", "subprocess.", "os.mkdir", "os.remove", "os.system", "os.fork")
    if is_foreign or event.startswith(acts):
        print(name, event, args)
sys.addaudithook(watch)
for name in sys.argv[1:]:
    importlib.import_module(name)
"""


@pytest.mark.slow
def test_the_listed_libraries_touch_nothing_as_they_are_imported(tmp_path):
    pins = ["aiohttp==3.14.5", "fastapi==0.170.9", "flask==3.1.3", "httpx==0.29.0"]
    install = [find_uv_bin(), "pip", "install", "-q", "--python", sys.executable, "--target"]
    subprocess.run([*install, tmp_path, *pins], check=True)
    argv = [sys.executable, "-BP", "-c", WATCHED, *sorted(LIBRARIES, key="psycopg_binary".__eq__)]

    assert not subprocess.check_output(argv, env={"PYTHONPATH": str(tmp_path)}, text=True)


@pytest.mark.slow
def test_a_switch_uses_what_it_started_ahead_and_leaves_none_of_it(tmp_path):
    with rig_on("sqlite", tmp_path) as rig:
        site, seen = rig.start().site, []

        def running(script):
            found = (holder.children() for holder in processes.find(rig.home))
            each = (one for children in found for one in children)
            return {one for one in each if one.cmdline() == ["python", script]}

        def look(*_):
            seen.append((running("shop.py") - old, running("migrate.py")))
            assert (site.get()["version"], site.columns()) == (version, columns)

        def approve(then, failing=(), status=0):
            site.candidate("--retry")
            rig.arm(["switch.check.do.after"], failing)
            assert rig.run("approve", at_point=lambda _, one: [look(), then(one)]) == status
            assert [*map(len, seen[-1])] == [1, 1]
            return seen[-1][0]

        def is_gone(process):
            try:
                return process.status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        old, version, columns = running("shop.py"), "1", ["id", "name"]
        approve(lambda _: None, FORWARD[1:2], 5)  # a check that fails
        eventually(lambda: all(map(is_gone, set.union(*seen[-1]))))
        assert running("shop.py") == old

        ahead = approve(lambda _: None)
        assert (rig.check(), running("shop.py")) == ("new", ahead)
        assert site.get("[os.getenv(name) for name in ('LYCHD_WARM', 'PYTHONPATH')]") == [None] * 2

        for victim in ("those that wait", "the Reactor"):
            old, version, columns = running("shop.py"), site.get()["version"], site.columns()
            more = ADD_COLOUR.replace("colour", f"size{version}")
            site.release({f"migrations/{int(version) + 1}.sql": more})

            def kill(reactor, victim=victim):
                for one in [reactor] if victim == "the Reactor" else set.union(*seen[-1]):
                    one.kill()

            approve(kill)
            eventually(lambda: all(map(is_gone, set.union(*seen[-1]))))
            assert site.columns() == [*columns, f"size{version}"]
            assert len(running("shop.py")) == 1 and site.get()["version"] != version
