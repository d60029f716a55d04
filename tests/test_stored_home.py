"""Every version must open the home in `stored_home/`, which the first release wrote.

Never write it anew. It is the journal, the manifests, the Codices and one Save Point, with the
home's and Python's paths replaced; a later format gets a folder of its own beside it.
"""

import base64
import json
import shutil
import sqlite3
import tomllib
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from lychd import cycle, rollback
from lychd.body import Body
from lychd.cli import views
from lychd.home import Home
from lychd.vessel import Vessel
from lychd_base.errors import LychdError

STORED = Path(__file__).with_name("stored_home")


@pytest.fixture
def home(site):
    home = Home(shutil.copytree(STORED, site.home))
    with closing(sqlite3.connect(home.journal_file)) as database:
        database.executescript((STORED / "journal.sql").read_text())
    for path in home.root.rglob("*.base64"):
        path.with_suffix("").write_bytes(zlib.decompress(base64.b64decode(path.read_text())))
        path.unlink()
    home.activate(2)
    return home


def as_read(model, stored):
    """What today's fields hold of it. One that is merely carried along would be missing here."""
    if isinstance(stored, dict):
        fields = model if isinstance(model, dict) else vars(model)
        return {key: as_read(fields[key], value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [as_read(*pair) for pair in zip(model, stored, strict=True)]
    return str(model) if isinstance(model, Path) else model


def test_the_journal_comes_back_whole(site, home):
    records = site.sql("SELECT record FROM cycles ORDER BY id DESC", home.journal_file)
    events = site.sql("SELECT id, cycle, time, name, text FROM events", home.journal_file)
    vessel = Vessel(home)

    cycles = [*vessel.journal.cycles()]

    stored = [json.loads(text) for (text,) in records]
    assert as_read(cycles, stored) == stored
    assert [tuple(event.values()) for event in vessel.journal.events()] == events
    waiting, rolled_back, rejected, promoted, _ = ("\n".join(views.review(c)) for c in cycles)
    assert "promoted as generation 2" in promoted and "new: Greet the café's way" in promoted
    assert "new, and failing: tests/test_new.py::test_new" in rejected
    assert "rolled-back" in rolled_back and "the real settings are wrong" in cycles[1].trace
    assert "Consent is needed because" in waiting
    assert vessel.bases == {"core": home.active().manifest.sources["core"].base}
    assert [one.id for one in rollback.lineage(vessel)] == [2]
    assert [one.id for one in vessel.journal.unwanted()] == [4]
    assert cycle.why_stale(vessel, vessel.journal.unsettled(), home.codex()) is None


def test_the_manifests_the_codices_and_the_save_point_come_back_whole(site, home):
    assert [generation.number for generation in home.generations()] == [1, 2, 3, 4]
    for generation in home.generations():
        stored = json.loads((generation.folder / "manifest.json").read_text())
        assert as_read(generation.manifest, stored) == stored
        stored = tomllib.loads(generation.codex.read_text())
        assert as_read(Body.of(home, generation.number).codex, stored) == stored
    stored = tomllib.loads(home.codex_file.read_text())
    assert as_read(home.codex(), stored) == stored

    home.save_point(2).restore(Body.of(home).stores)

    assert site.sql("SELECT name FROM items") == [("apple",)]


def test_the_commands_open_it_and_make_it_private_again(site, home):
    home.root.chmod(0o775)

    status = site.lychd("status")

    assert (status["generation"], status["codex_error"]) == (2, None)
    assert status["cycle"] == {"id": 5, "state": "awaiting-consent", "step": "consent"}
    assert home.root.stat().st_mode & 0o777 == 0o700


def test_a_newer_format_is_refused_whatever_its_shape(site, home):
    for folder in (home.active().folder, home.save_point(2).folder):
        (folder / "manifest.json").write_text('{"format": 99}')
    site.sql("PRAGMA user_version = 99", home.journal_file)

    for read in (
        lambda: home.active().manifest,
        lambda: home.save_point(2).stores,
        lambda: Vessel(home),
    ):
        with pytest.raises(LychdError, match="a newer LychD"):
            read()
