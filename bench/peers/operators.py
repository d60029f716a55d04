"""Two ways to keep the daemon up to date, each with its own checkout, data and port."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

from peers.ledger import GIT, UV, call, free_port

LYCHD = Path(sys.executable).with_name("lychd")


def seconds(action, *args, **options):
    began = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - began


class Script:
    """The careful script. It works in the one checkout, from which the daemon runs."""

    def __init__(self, root, upstream):
        self.folder, self.port = root / "script", free_port()
        self.bin, self.database = self.folder / ".venv/bin", self.folder / "ledger.db"
        self.env = os.environ | {
            "PORT": f"{self.port}",
            "DATABASE_URL": f"sqlite:///{self.database}",
        }
        for name in ("VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE"):
            self.env.pop(name, None)
        upstream.patched_clone(self.folder)
        self.extensions = [
            shutil.copytree(e, root / f"script-{e.name}") for e in upstream.extensions
        ]
        self.call(UV, "sync", "--python", sys.executable)
        for folder in self.extensions:
            self.call(UV, "pip", "install", "--editable", folder)
        self.call(self.bin / "alembic", "upgrade", "head")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def call(self, *argv, cwd=None, code=0):
        return call(*argv, cwd=cwd or self.folder, env=self.env, code=code)

    def verdict(self):
        self.call(*GIT, "pull", "--rebase", "--autostash")
        self.call(UV, "sync", "--inexact")  # or it would remove the extensions
        for folder in (self.folder, *self.extensions):
            self.call(self.bin / "pytest", "-q", cwd=folder)

    def switch(self):
        self.stop()
        shutil.copyfile(self.database, self.folder / "backup.db")
        self.call(self.bin / "alembic", "upgrade", "head")
        self.start()

    def start(self):
        argv = [self.bin / "python", "-m", "ledger"]
        self.process = subprocess.Popen(
            argv, cwd=self.folder, env=self.env, stderr=subprocess.DEVNULL
        )
        while self.process.poll() is None:
            try:
                return urlopen(f"http://127.0.0.1:{self.port}/health").close()
            except OSError:
                time.sleep(0.02)
        raise AssertionError("The daemon did not start.")

    def stop(self):
        self.process.terminate()
        self.process.wait()


class LychD:
    """With its defaults, but for a probation of none: the daemon is up by then."""

    def __init__(self, root, upstream, name="home"):
        self.home, self.port = root / name, free_port()
        self.database = self.home / "data/ledger.db"
        upstream.patched_clone(checkout := root / f"{name}-checkout")
        (codex := root / f"{name}.toml").write_text(
            f'[body]\nrun = "python -m ledger"\nhealth = "http://127.0.0.1:{self.port}/health"\n'
            f'probation = 0\nenv.PORT = {self.port}\n[phylactery]\nurl = "sqlite:///ledger.db"\n'
            + "".join(f'[extensions.{e.name}]\nurl = "{e}"\n' for e in upstream.extensions)
        )
        self.call("init", "--adopt", checkout, "--codex", codex)
        self.call("up")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call("down")

    def call(self, *args, code=0):
        return json.loads(call(LYCHD, "--home", self.home, *args, "--json", code=code).stdout)

    def verdict(self, *args, code=3):
        return self.call("evolve", *args, code=code)

    def switch(self):
        return self.call("approve")
