"""No local change is lost."""

import pytest

from sites import HOWDY, SECRET, change, choose, commit, git


def test_edits_made_while_a_candidate_waits_are_kept_for_the_next_cycle(shop):
    commit(shop.local, "Early", {"early.py": "1"})
    shop.release()
    shop.candidate()
    commit(shop.local, "Late", {"late.py": "2"})
    change(shop.local, {"shop.py": HOWDY})

    shop.lychd("approve")

    assert shop.get()["greeting"] == "hello"
    assert git(shop.local, "log", "--format=%s", "-3").split("\n") == ["Late", "Early", "Release 2"]
    shop.promote()
    assert shop.get("[VERSION, GREETING, os.path.exists('late.py')]") == ["2", "howdy", True]


@pytest.mark.slow
def test_history_rewritten_while_a_candidate_waits_is_kept(shop):
    commit(shop.local, "Draft", {"mine.py": "draft"})
    shop.release()
    shop.candidate()
    change(shop.local, {"mine.py": "final"})
    git(shop.local, "commit", "--all", "--amend", "--message", "Final")

    shop.lychd("approve")

    assert (shop.local / "mine.py").read_text() == "final"
    assert git(shop.local, "log", "--format=%s", "-2").split("\n") == ["Final", "Release 2"]


def test_rollback_sets_aside_what_it_undoes_and_keeps_later_edits(shop):
    commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    shop.release()
    shop.promote()
    change(shop.local, {"later.py": "not promoted yet"})

    result = shop.lychd("rollback")

    branch = result["record"]["repositories"]["core"]["set_aside"]
    assert (result["outcome"], shop.get()["greeting"]) == ("restored", "hello")
    assert branch in result["notice"] and "Say howdy" in result["notice"]
    assert '"howdy"' in git(shop.local, "show", f"{branch}:shop.py")
    assert 'VERSION = "1"' in (shop.local / "shop.py").read_text()
    assert '"howdy"' not in (shop.local / "shop.py").read_text()
    assert (shop.local / "later.py").read_text() == "not promoted yet"


@pytest.mark.slow
def test_what_the_body_writes_in_its_generation_is_noticed_and_outlives_gc(shop):
    shop.get("Path('state.json').write_text('mine')")
    shop.release()
    assert shop.promote()["strays"] == ["src/state.json"]
    shop.release()
    shop.promote()

    collected = shop.lychd("gc", "--keep", "1")

    assert not (shop.home / "crypt/generations/1").exists()
    (kept,) = collected["kept"]
    assert (shop.home / kept / "src/state.json").read_text() == "mine"
    assert shop.lychd("rollback")["generation"] == 2
    assert "no generation before 2" in shop.text("rollback", code=1)


@pytest.mark.slow
def test_a_branch_in_local_moves_along_and_what_local_has_lost_is_shown(shop):
    git(shop.local, "checkout", "-b", "mine")
    change(shop.local, {"shop.py": HOWDY})
    shop.release()
    shop.promote()

    assert git(shop.local, "log", "--format=%s", "-2", "mine") == "Local edits\nRelease 2"
    assert git(shop.local, "status", "--short", "--branch") == "## mine"

    git(shop.local, "reset", "--hard", "HEAD~")
    assert "no longer in Local: Local edits" in shop.text("evolve", code=3)


@pytest.mark.slow
def test_later_edits_that_conflict_can_be_resolved_or_rolled_back(shop):
    shop.release({"shop.py": ('"hello"', '"hi"')})
    shop.candidate()
    commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    assert "edit the marked lines" in shop.lychd("approve")["notice"]
    assert "unresolved conflicts in shop.py" in shop.text("evolve", code=1)

    shop.lychd("rollback")
    assert '"howdy"' in (shop.local / "shop.py").read_text()

    git(shop.local, "reset", "--hard", "lychd/upstream")
    shop.candidate("--retry")
    commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    shop.lychd("approve")
    choose(shop.local / "shop.py", 'GREETING = "howdy"\n')
    changes = shop.candidate()["repositories"]["core"]["changes"]
    assert [(c["subject"], c["fate"]) for c in changes] == [("Say howdy", "new")]


@pytest.mark.slow
def test_a_secret_made_while_a_candidate_waits_is_not_committed_in_upstreams_place(shop):
    shop.release({"secrets.yml": "password:\n"})
    shop.candidate()
    change(shop.local, {"secrets.yml": f"password: {SECRET}\n"})

    assert "your own was moved to" in shop.lychd("approve")["notice"]

    assert shop.lychd("evolve")["outcome"] == "up-to-date"
    assert SECRET in next((shop.home / "snapshots").rglob("secrets.yml")).read_text()
