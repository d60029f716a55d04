"""Snapshots of SQLite files."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from lychd_base.errors import LychdError
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.survey import schema_changes, survey
from sites import change

# Commits to the write-ahead log and dies, so that the log is left behind.
CRASH = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS t (n)")
database.execute("INSERT INTO t VALUES (?)", sys.argv[2:])
os._exit(0)
"""


def write_and_crash(path, value):
    subprocess.run([sys.executable, "-c", CRASH, path, value], check=True)
    assert path.with_name(f"{path.name}-wal").stat().st_size


def rows(path):
    with closing(sqlite3.connect(path)) as database:
        return [value for (value,) in database.execute("SELECT n FROM t")]


def test_a_damaged_snapshot_replaces_nothing(tmp_path):
    stores, snapshot = {"db": tmp_path / "a.db"}, Snapshot(tmp_path / "snapshot")
    write_and_crash(stores["db"], "mine")
    snapshot.take(stores)
    snapshot.stores["db"].write_bytes(b"")

    with pytest.raises(LychdError, match="damaged"):
        snapshot.restore(stores)
    assert rows(stores["db"]) == ["mine"]


def test_a_damaged_name_in_a_manifest_does_not_pass_for_an_absent_store(tmp_path):
    stores, snapshot = {"db": tmp_path / "a.db"}, Snapshot(tmp_path / "snapshot")
    write_and_crash(stores["db"], "mine")
    snapshot.take(stores)
    change(snapshot.folder, {"manifest.json": ("0-a.db", "1-a.db")})

    with pytest.raises(LychdError, match="damaged"):
        snapshot.restore(stores)
    assert rows(stores["db"]) == ["mine"]


def test_what_the_first_release_recorded_still_holds(tmp_path):
    manifest = {
        "format": 1,
        "copies": {"state": "stores/0-state"},
        "checksums": "38ac2157cf6b647ede766a0a",
    }
    change(tmp_path / "saved", {"manifest.json": json.dumps(manifest), "stores/0-state": "old"})
    Snapshot(tmp_path / "saved").restore({"state": tmp_path / "state"})
    assert (tmp_path / "state").read_text() == "old"

    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    assert survey({"db": tmp_path / "a.db"}).fingerprint == "d8962fdd3c72c10dd4e3f4af"


def test_a_rebuilt_table_equals_its_original_and_a_changed_one_does_not(tmp_path):
    def surveyed(name, script):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.executescript(script + "; INSERT INTO t (id, n) VALUES (1, x'ff'), (2, 'é')")
        return survey({"db": tmp_path / name})

    plain = surveyed("a", "CREATE TABLE t (id INTEGER PRIMARY KEY, n text UNIQUE)")
    rebuilt = surveyed(
        "b", 'CREATE TABLE "t" (n TEXT, id INTEGER NOT NULL, PRIMARY KEY (id), UNIQUE (n))'
    )
    looser = surveyed("c", "CREATE TABLE t (id INTEGER PRIMARY KEY, n TEXT)")

    assert schema_changes(plain, rebuilt) == []
    assert schema_changes(plain, looser) == ["- db: t unique (n)"]
