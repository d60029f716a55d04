"""What the demos share: a small patched daemon, under LychD in a scratch home."""

import json
import shutil
import socket
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

from lychd import service
from lychd.cli import views
from lychd.cli.common import invocation, say
from lychd.cycle import Outcome, approve, evolve
from lychd.home import Home
from lychd.setup import extensions
from lychd.setup.init import Request, init
from lychd.vessel import Vessel
from lychd_base.errors import LychdError
from lychd_crypt import vcs

FILES = Path(__file__).parent / "files"
NOTES = ["buy milk", "water the ferns", "back up the server"]
_INSERT = '    query("INSERT'
_GUARDED_INSERT = f"    with suppress(sqlite3.IntegrityError):\n    {_INSERT}"


class Story:
    def __init__(self, scratch: Path) -> None:
        self.upstream, self.checkout = scratch / "upstream", scratch / "checkout"
        self.home, self.codex = Home(scratch / "home"), scratch / "codex.toml"
        self.began = time.monotonic()
        self.acts: list[dict[str, object]] = []
        self.port = free_port()

    def tell(self) -> None:
        raise NotImplementedError

    def narrate(self, *lines: str) -> None:
        say("\n".join(lines), sys.stderr if invocation.json else sys.stdout)

    def progress(self, text: str) -> None:
        say(f"  [{time.monotonic() - self.began:4.1f} s] {text}", sys.stderr)

    def ask(self, note: str | None = None) -> Any:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        data = note.encode() if note else None
        with opener.open(f"http://127.0.0.1:{self.port}/", data, timeout=10) as answer:
            return json.load(answer)

    def release(self, tag: str, message: str) -> None:
        if (FILES / tag).exists():
            _copy(FILES / tag, self.upstream)
        _commit(self.upstream, message)
        vcs.git("-C", self.upstream, "tag", tag)

    def conclude(self, vessel: Vessel, outcome: Outcome, expected: str) -> None:
        self.narrate(
            *(f"  {line}" for line in views.notice(vessel, outcome.name, outcome.cycle)[:2])
        )
        served = self.ask()
        if outcome.name != expected or served != {"title": "My notes", "notes": NOTES}:
            raise LychdError(f"The demo expected {expected}, and got {outcome.name} and {served}.")
        self.narrate(f"  The daemon answers: {json.dumps(served)}")
        repairs = [repair.file for repair in outcome.cycle.repairs] if outcome.cycle else []
        self.acts.append({"outcome": outcome.name, "served": served, "repaired": repairs})

    def set_the_scene(self) -> Vessel:
        self.narrate("You host a note server. You patched it, and wrote an extension for it.")
        vcs.git("init", "--quiet", "--initial-branch=main", self.upstream)
        self.release("v1.0.0", "Serve notes")
        vcs.git("clone", "--quiet", self.upstream, self.checkout)
        edit(self.checkout / "notes/store.py", "text.strip()", '" ".join(text.split())')
        _commit(self.checkout, "Squeeze the spaces in a note")
        edit(self.checkout / "notes/store.py", "import closing", "import closing, suppress")
        edit(self.checkout / "notes/store.py", _INSERT, _GUARDED_INSERT)
        _commit(self.checkout, "Ignore a note that the database refuses")
        edit(self.checkout / "notes/__main__.py", '"Notes"', '"My notes"')
        (self.checkout / ".env").write_text("SESSION_SECRET=c2VjcmV0cw==\n")
        self.codex.write_text(
            f'[upstream]\ntags = "v*"\n[body]\nhealth = "http://127.0.0.1:{self.port}/"\n'
            f"probation = 0.5\n[body.env]\nPORT = {self.port}\n"
        )
        self.narrate("$ lychd init --adopt checkout; lychd extension add wordcount; lychd up")
        init(self.home, Request({}, self.checkout, self.codex), self.progress)
        vessel = Vessel(self.home, self.progress)
        _copy(FILES / "wordcount", self.checkout.with_name("wordcount"))
        extensions.add(vessel, str(self.checkout.with_name("wordcount")), None, {})
        service.up(vessel)
        for note in NOTES:
            self.ask(note)
        return vessel

    def review_and_approve(self, vessel: Vessel, repaired: list[str]) -> None:
        waiting = evolve(vessel).cycle
        assert waiting
        review = "\n".join(views.review(waiting)).split("\n")
        self.narrate(*(f"  {line}" for line in review if line), "$ lychd approve")
        if (found := [repair.file for repair in waiting.repairs]) != repaired:
            raise LychdError(f"The demo expected repairs of {repaired}, and got {found}.")
        self.conclude(vessel, approve(vessel), "promoted")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def _copy(source: Path, target: Path) -> None:
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(
        source, target, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True
    )


def edit(path: Path, old: str, new: str) -> None:
    path.write_text(path.read_text().replace(old, new))


def _commit(folder: Path, message: str) -> None:
    vcs.git("-C", folder, "add", "--all")
    identity = ("-c", "user.name=LychD demo", "-c", "user.email=demo@localhost")
    vcs.git("-C", folder, *identity, "commit", "--quiet", "--message", message)
