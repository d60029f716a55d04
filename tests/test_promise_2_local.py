"""No local change is lost."""

import subprocess

import pytest

from lychd_base import tools
from sites import HOWDY, SECRET, change, choose, commit, git


def history(site):
    template = 'change_id ++ " " ++ description.first_line() ++ "\\n"'
    query = ["log", "--no-graph", "-r", "upstream@lychd..@-", "-T", template]
    env = {"XDG_CONFIG_HOME": str(site.root / "jj")}
    return subprocess.check_output([tools.jj(), *query], cwd=site.local, env=env, text=True)


def test_commits_edits_and_untracked_files_all_reach_the_new_generation(shop):
    commit(shop.local, "First", {"first.py": "1"})
    commit(shop.local, "Second\n\nWith a body.", {"second.py": "2"})
    commits = history(shop)
    change(shop.local, {"shop.py": HOWDY, "big file é.bin": "x" * (2 << 20), "README.md": None})
    shop.release()

    record = shop.promote()

    assert shop.get() == {"version": "2", "greeting": "howdy", "items": ["apple"]}
    assert shop.get("[os.path.getsize(f) for f in ('first.py', 'big file é.bin')]") == [1, 2 << 20]
    assert shop.get("os.path.exists('README.md')") is False
    assert [c["subject"] for c in record["repositories"]["core"]["changes"]] == [
        "First",
        "Second",
        "Local edits",
    ]
    assert history(shop).endswith(commits)  # the same change ids, in the same order
    assert git(shop.local, "log", "-1", "--format=%an: %b", "HEAD~") == "Tests: With a body."
    assert git(shop.local, "status", "--short") == ""
    assert shop.lychd("evolve")["outcome"] == "up-to-date"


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


def test_only_local_changes_are_replayed_onto_rewritten_history(shop):
    commit(shop.local, "Say howdy", {"shop.py": HOWDY})
    commit(shop.local, "Fix the readme", {"README.md": "Fixed."})
    git(shop.upstream, "checkout", "--orphan", "fresh")
    shop.release({"README.md": "Fixed."})
    git(shop.upstream, "branch", "-M", "main")

    record = shop.promote()

    fates = [(c["subject"], c["fate"]) for c in record["repositories"]["core"]["changes"]]
    assert fates == [("Say howdy", "new"), ("Fix the readme", "already upstream")]
    assert any("rewritten" in reason for reason in record["needs_consent"])
    assert git(shop.local, "log", "--format=%s").split("\n") == ["Say howdy", "Release 2"]


def test_an_ignored_local_file_is_never_overwritten(shop):
    change(shop.local, {"notes.log": "my only copy"})
    shop.release({".gitignore": ".env\n", "notes.log": "upstream's"})

    assert "notes.log" in shop.rejection()["reason"]
    assert (shop.local / "notes.log").read_text() == "my only copy"


def test_a_secret_in_local_reaches_no_commit_when_upstream_stops_ignoring_it(shop):
    change(shop.local, {".env": SECRET, "debug.log": SECRET, "api.yaml": f"token: {SECRET}"})
    change(shop.local, {"local_settings.py": f"PASSWORD = {SECRET!r}"})
    shop.release({".gitignore": ""})

    assert shop.promote()["repositories"]["core"]["left_out"] == ["api.yaml", "local_settings.py"]

    assert shop.lychd("evolve")["outcome"] == "up-to-date"
    assert git(shop.local, "log", "--all", f"-S{SECRET}", "--format=%s") == ""
    assert (shop.local / "debug.log").read_text() == SECRET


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
