"""The disk is bounded, and what a rollback or a waiting candidate needs is never removed."""

import os
import sys

import pytest

from lychd import gc, retention
from lychd.forge.python import uv
from lychd.home import Home
from lychd.journal import Journal
from lychd.records import BY_HAND, Cycle, Repair
from lychd.vessel import Vessel
from lychd_base import files
from residents import Resident
from sites import ADD_COLOUR, HOWDY, commit, eventually


def test_the_journal_forgets_only_old_cycles_that_came_to_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "FAILURES_KEPT", 2)
    monkeypatch.setattr(retention, "EVENTS_KEPT", 3)
    journal = Journal(tmp_path / "journal.db")
    fix = Repair(repository="core", file="a.py", problem="a conflict", method=BY_HAND)
    staying = [{"state": state} for state in ("promoted", "denied", "rolled-back", "restored")]
    staying += [{"state": "stale", "repairs": [fix]}, {"state": "rejected", "resolves": 1}]
    journal.log(None, "wards:refused", "0")
    staying += [{"state": "rejected"}]  # 7, which the Magus is fixing
    journal.set_fact("resolving", {"cycle": 7})
    failures = [{"state": state} for state in ("rejected", "stale", "interrupted") * 2]
    for fields in (*staying, *failures, {"state": "awaiting-consent", "settled": False}):
        journal.save(cycle := Cycle(**{"settled": True, **fields}))
        journal.log(cycle.id, "build", "")
        journal.log(None, "crash", str(cycle.id))
        journal.answer(journal.post("old"), "{}")
    waiting = journal.post("new")

    retention.trim_journal(journal, since=11)
    assert {*range(1, 15)} - {cycle.id for cycle in journal.cycles()} == {11}
    retention.trim_journal(journal)

    kept = [*range(1, 8), 12, 13, 14]
    assert sorted(cycle.id for cycle in journal.cycles()) == kept
    assert [event["cycle"] for event in journal.events() if event["cycle"]] == kept
    assert [int(event["text"]) for event in journal.events() if not event["cycle"]] == [
        0,
        12,
        13,
        14,
    ]
    assert [number for number in range(16) if journal.receipt(number)] == [12, 13, 14]
    assert journal.unanswered() == [(waiting, "new")]


def test_the_cache_is_emptied_past_its_limit_and_environments_keep_their_files(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("LYCHD_CACHE", str(tmp_path))
    monkeypatch.setattr(retention, "CACHE_LIMIT", 250_000)
    uv("venv", "--python", sys.executable, tmp_path / "env")  # so that uv has set its cache up
    files.remove(tmp_path / "env")
    names = ["uv/archive-v0/used", "uv/archive-v0/old", "bytecode/x/old", "tools/jj"]
    for name in names:
        files.write(tmp_path / name, "x" * 100_000)
    os.link(tmp_path / names[0], tmp_path / "in-an-environment")
    assert not retention.trim_cache() and all((tmp_path / name).exists() for name in names)
    files.write(tmp_path / "wheels/x/old.whl", "x" * 100_000)

    assert retention.trim_cache()

    assert [name for name in (*names, "wheels/x/old.whl") if (tmp_path / name).exists()] == [
        "tools/jj"
    ]
    assert files.size(tmp_path / "in-an-environment") == 100_000


@pytest.mark.slow
def test_serve_collects_by_itself_and_leaves_the_way_forward_and_back(shop, monkeypatch):
    home, mine = Home(shop.home), commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    Journal(home.journal_file).set_fact("collects from", 1)  # `serve` has run here from the start
    shop.release()
    shop.promote()
    shop.release({"shop.py": ('"hello"', '"hi"')})
    conflicted = shop.rejection()["id"]
    shop.release({"shop.py": ('"hi"', '"hello"'), "migrations/2.sql": ADD_COLOUR})
    promoted = shop.promote()["id"]
    shop.release()
    shop.configure("vessel", keep=1)
    shop.candidate()

    resident = Resident(shop)
    try:
        resident.start()
        eventually(lambda: "removed" in resident.log, 600)
        resident.stop()
    finally:
        resident.close()

    assert [generation.number for generation in home.generations()] == [2, 3, 4]
    assert stored(home) == ["save-point-1", f"save-point-{promoted}"]

    monkeypatch.setattr(retention, "OPERATIONS_KEPT", 1)
    dream = home.dream("core")
    retention.pack(dream)
    assert len([*dream.folder.glob(".jj/repo/op_store/operations/*")]) <= 3
    assert dream.git("count-objects").out.startswith("0 objects") and dream.has(mine)
    assert "howdy" in shop.lychd("show", conflicted)["diff"]
    shop.lychd("approve")
    assert shop.get() == {"version": "5", "greeting": "howdy", "items": ["apple"]}
    shop.lychd("rollback", 2)
    assert (shop.get()["version"], shop.columns()) == ("2", ["id", "name"])


@pytest.mark.slow
def test_logs_are_rotated(shop):
    logs = shop.home / "logs"
    for name in ("body.log", "lychd-reactor.log"):
        for number in (1, 2, 3):
            (logs / f"{name}.{number}").write_text(str(number))
        os.truncate(logs / name, 25 << 20)

    eventually(lambda: max(map(files.size, logs.glob("*.log"))) < 1 << 20)

    for name in ("body.log", "lychd-reactor.log"):
        assert [path.read_text() for path in sorted(logs.glob(f"{name}.[2-9]"))] == ["1", "2"]
        assert files.size(logs / f"{name}.1") == 20 << 20


def stored(home):
    return sorted(path.name for path in home.snapshots.iterdir())


def collect_unasked(home, keep):
    vessel = Vessel(home, print)
    vessel.journal.set_fact("collected", None)  # another day
    gc.unattended(vessel, keep)


@pytest.mark.slow
def test_nothing_is_collected_unasked_that_may_be_the_only_good_copy(shop):
    home = Home(shop.home)
    for _ in range(2):
        shop.release()
        shop.promote()
    mine = [".notes", "save-point-2.before-the-move", "save-point-4-keep"]
    for name in mine:
        files.write(home.snapshots / name, "mine")
    before = stored(home)

    collect_unasked(home, 1)  # for the first time, in a home that has a past

    assert stored(home) == before and len(home.generations()) == 3

    shop.release()
    undone = shop.promote()["id"]
    shop.sql("DELETE FROM items")  # as a bad release might
    shop.lychd("rollback")
    collect_unasked(home, 1)
    assert shop.sql("SELECT name FROM items", *home.save_point(undone).stores.values()) == [
        ("apple",)
    ]

    shop.lychd("rollback", "--keep-data")
    kept = shop.lychd("gc", "--keep", 1)["kept"]
    assert stored(home) == sorted([*mine[1:], "save-point-2", "save-point-3"])
    assert str(home.save_point(3).folder) in kept
