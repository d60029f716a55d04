"""`lychd demo`: four real updates of a small daemon. Each claim is checked before it is made."""

import json
import shutil
import socket
import sys
import tempfile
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
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_crypt import vcs

FILES = Path(__file__).parent / "files"
NOTES = ["buy milk", "water the ferns", "back up the server"]
_INSERT = '    query("INSERT'
_GUARDED_INSERT = f"    with suppress(sqlite3.IntegrityError):\n    {_INSERT}"
_TRANSACTION = """@contextmanager
def transaction():
    with closing(sqlite3.connect("notes.db")) as database, database:
        yield database


"""


class Story:
    def __init__(self, scratch: Path) -> None:
        self.upstream, self.checkout = scratch / "upstream", scratch / "checkout"
        self.home, self.codex = Home(scratch / "home"), scratch / "codex.toml"
        self.began = time.monotonic()
        self.acts: list[dict[str, object]] = []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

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
        _edit(self.checkout / "notes/store.py", "text.strip()", '" ".join(text.split())')
        _commit(self.checkout, "Squeeze the spaces in a note")
        _edit(self.checkout / "notes/store.py", "import closing", "import closing, suppress")
        _edit(self.checkout / "notes/store.py", _INSERT, _GUARDED_INSERT)
        _commit(self.checkout, "Ignore a note that the database refuses")
        _edit(self.checkout / "notes/__main__.py", '"Notes"', '"My notes"')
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

    def a_release_with_a_migration(self, vessel: Vessel) -> None:
        self.narrate("", "1. Upstream releases v1.1.0, with a migration.", "$ lychd evolve")
        _edit(self.upstream / "notes/store.py", "ORDER BY id", "ORDER BY pinned DESC, id")
        self.release("v1.1.0", "Put pinned notes first")
        self.review_and_approve(vessel, repaired=[])
        self.narrate(f"  Your patches were carried over, and all {len(NOTES)} notes are there.")

    def a_release_that_needs_the_smith(self, vessel: Vessel) -> None:
        self.narrate(
            "",
            "2. v1.2.0 conflicts with a patch, and renames a function that your extension uses.",
            "$ lychd evolve",
        )
        store = self.upstream / "notes/store.py"
        _edit(store, "import closing", "import closing, contextmanager")
        _edit(store, "def query", _TRANSACTION + "def query")
        _edit(store, "def words", "def split_words")
        _edit(self.upstream / "tests/test_store.py", "store.words", "store.split_words")
        self.release("v1.2.0", "Offer transactions, and call words() what it does")
        self.review_and_approve(vessel, repaired=["notes/store.py", "wordcount.py"])
        self.narrate("  The Smith repaired the conflict and the extension, with no model.")

    def review_and_approve(self, vessel: Vessel, repaired: list[str]) -> None:
        waiting = evolve(vessel).cycle
        assert waiting
        review = "\n".join(views.review(waiting)).split("\n")
        self.narrate(*(f"  {line}" for line in review if line), "$ lychd approve")
        if (found := [repair.file for repair in waiting.repairs]) != repaired:
            raise LychdError(f"The demo expected repairs of {repaired}, and got {found}.")
        self.conclude(vessel, approve(vessel), "promoted")

    def a_release_that_breaks_the_extension(self, vessel: Vessel) -> None:
        self.narrate(
            "", "3. v1.3.0 passes its own tests, and breaks your extension.", "$ lychd evolve"
        )
        _edit(self.upstream / "notes/store.py", "return text.split()", "return set(text.split())")
        self.release("v1.3.0", "Give each word once")
        self.conclude(vessel, evolve(vessel), "rejected")

    def a_release_that_fails_only_live(self, vessel: Vessel) -> None:
        self.narrate("", "4. v1.4.0 passes every check, and chokes on your real .env.")
        _edit(self.upstream / "notes/store.py", "return set(text.split())", "return text.split()")
        _edit(self.upstream / "notes/__main__.py", 'split("=", 1)', 'split("=")')
        self.release("v1.4.0", "Give every word again, and simplify the settings")
        self.narrate("$ lychd evolve; lychd approve")
        evolve(vessel)
        self.conclude(vessel, approve(vessel), "rolled-back")


def tell_the_story() -> list[dict[str, object]]:
    story = Story(scratch := Path(tempfile.mkdtemp(prefix="lychd-demo-")).resolve())
    try:
        vessel = story.set_the_scene()
        story.a_release_with_a_migration(vessel)
        story.a_release_that_needs_the_smith(vessel)
        story.a_release_that_breaks_the_extension(vessel)
        story.a_release_that_fails_only_live(vessel)
        story.narrate("", f"Done in {time.monotonic() - story.began:.0f} s.")
    finally:
        if story.home.journal_file.exists():
            service.down(Vessel(story.home))
        files.remove(scratch)
    return story.acts


def _copy(source: Path, target: Path) -> None:
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(
        source, target, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True
    )


def _edit(path: Path, old: str, new: str) -> None:
    path.write_text(path.read_text().replace(old, new))


def _commit(folder: Path, message: str) -> None:
    vcs.git("-C", folder, "add", "--all")
    identity = ("-c", "user.name=LychD demo", "-c", "user.email=demo@localhost")
    vcs.git("-C", folder, *identity, "commit", "--quiet", "--message", message)
