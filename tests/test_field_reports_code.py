"""Faults that other updaters shipped, and that lost or spoiled somebody's code."""

import subprocess

import pytest

from checkouts import LOCAL_FILES, is_stored
from git_hosts import commit_large
from lychd_base import tools
from sites import HOWDY, SECRET, change, commit, git, repository


def history(site):
    template = 'change_id ++ " " ++ description.first_line() ++ "\\n"'
    query = ["log", "--no-graph", "-r", "upstream@lychd..@-", "-T", template]
    env = {"XDG_CONFIG_HOME": str(site.root / "jj")}
    return subprocess.check_output([tools.jj(), *query], cwd=site.local, env=env, text=True)


def test_commits_edits_and_untracked_files_all_reach_the_new_generation(shop):
    """NousResearch/hermes-agent 75154."""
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


def test_only_local_changes_are_replayed_onto_rewritten_history(shop):
    """NousResearch/hermes-agent 96958."""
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


def test_a_path_that_upstream_adds_never_overwrites_a_local_one(shop):
    """nesquena/hermes-webui 4310."""
    ignored, untracked = {"notes.log": "my only copy"}, {"a.txt": "mine", "b.bin": "x" * (2 << 20)}
    change(shop.local, ignored)
    shop.release({".gitignore": ".env\n", **dict.fromkeys(ignored | untracked, "upstream's")})
    assert "Upstream adds notes.log" in shop.rejection()["reason"]

    change(shop.local, untracked)
    (mine,) = shop.rejection()["repositories"]["core"]["changes"]

    assert mine["conflicts"] == [*untracked]
    for name, text in (ignored | untracked).items():
        assert (shop.local / name).read_text() == text


@pytest.mark.slow
def test_a_secret_goes_nowhere_when_upstream_stops_ignoring_it(site):
    """jj-vcs/jj 5596. An image and a model get only what a generation or a commit has."""
    shop = site.start(body={"persist": []})  # so that only .gitignore has been guarding .env
    secrets = {".env": SECRET, "debug.log": SECRET, "api.yaml": f"token: {SECRET}"}
    change(shop.local, secrets | {"local_settings.py": f"PASSWORD = {SECRET!r}"})
    looks = f"import os\ndef test_tomb():\n    assert not any(map(os.path.exists, {[*secrets]}))\n"
    shop.release({".gitignore": "", "tests/test_tomb.py": looks})

    assert shop.promote()["repositories"]["core"]["left_out"] == ["api.yaml", "local_settings.py"]

    assert shop.lychd("evolve")["outcome"] == "up-to-date"
    assert not is_stored(SECRET, shop.home)
    paths = (path for path in shop.home.rglob("*") if path.is_file())
    holders = {path.parent for path in paths if SECRET.encode() in path.read_bytes()}
    assert holders == {shop.local, shop.data}
    assert (shop.local / "debug.log").read_text() == (shop.local / ".env").read_text() == SECRET


@pytest.mark.slow
def test_a_bumped_submodule_and_a_large_file_have_their_content(site):
    """jj-vcs/jj 4349 and jj-vcs/jj 80."""
    library = repository(site.root / "library", {"VERSION": "old"})
    git(site.upstream, *LOCAL_FILES, "submodule", "add", "../library", "vendor")
    commit_large(site.upstream, {"model.bin": "old weights"})
    site.start()
    commit(site.local, "Say howdy", {"shop.py": HOWDY})
    commit(library, "Second", {"VERSION": "new"})
    git(site.upstream / "vendor", "pull")
    site.release({"model.bin": "new weights"})
    served = "[GREETING, open('vendor/VERSION').read(), open('model.bin').read()]"

    site.promote()

    assert site.get(served) == ["howdy", "new", "new weights"]
    assert site.lychd("evolve")["outcome"] == "up-to-date"
    site.lychd("rollback")
    assert site.get(served) == ["hello", "old", "old weights"]
