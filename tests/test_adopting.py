"""Adopting a checkout that is in use, and leaving again."""

import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from checkouts import is_stored, state, stumble
from lychd_base.files import tree_digests
from sites import (
    ADD_COLOUR,
    HOWDY,
    SECRET,
    at_boot,
    change,
    choose,
    commit,
    eventually,
    git,
    repository,
)


@pytest.fixture
def checkout(site):
    """A patched checkout with its data and a secret, as an operator has it."""
    folder = site.root / "check out"
    git(site.root, "clone", site.upstream, folder)
    commit(folder, "Say howdy", {"shop.py": HOWDY})
    change(folder, {".env": f"TOKEN={SECRET}\n", "uploads/cat.jpg": "meow", "mine.py": "1"})
    site.env |= {"DATABASE_URL": "sqlite:///shop.db", "PORT": str(site.port)}
    subprocess.run([sys.executable, "migrate.py"], cwd=folder, env=site.env, check=True)
    site.sql("INSERT INTO items (name) VALUES ('apple')", folder / "shop.db")
    return folder


def adopt(site, checkout, **tables):
    return site.lychd("init", "--adopt", checkout, "--codex", site.codex(**tables))


def test_adoption_sorts_every_path_and_moves_data_only_after_the_old_service(site, checkout):
    change(checkout, {"README.md": "Mine.", "config.yaml": f"password: {SECRET}"})
    git(checkout, "update-index", "--assume-unchanged", "README.md")
    before = tree_digests(checkout)

    paths = site.lychd("init", "--adopt", checkout)["paths"]

    assert tree_digests(checkout) == before
    assert {name: kind for name, kind in paths.items() if "__pycache__" not in name} == {
        ".env": "secret",
        "README.md": "code",
        "config.yaml": "secret",
        "mine.py": "code",
        "shop.db": "data",
        "uploads": "data",
    }
    assert git(site.local, "log", "--all", f"-S{SECRET}", "--format=%s") == ""
    assert "Set `run`" in site.text("up", code=1)
    site.configure("body", run="python shop.py", health=site.url, env={"PORT": site.port})

    old = subprocess.Popen([sys.executable, "shop.py"], cwd=checkout, env=site.env)
    try:
        eventually(site.get)
        assert f"running still: process {old.pid}" in site.text("up", code=1)
        assert not list(site.data.iterdir())
        site.post("pear")
    finally:
        old.kill()
        old.wait()
    site.lychd("up")

    assert site.get() == {"version": "1", "greeting": "howdy", "items": ["apple", "pear"]}
    assert site.get("[open(f).read() for f in ('uploads/cat.jpg', 'README.md')]") == [
        "meow",
        "Mine.",
    ]


@pytest.mark.slow
def test_a_first_start_that_fails_is_undone(site, checkout):
    adopt(site, checkout, body={"run": "echo no good; exit 3"})

    assert "exited with status 3.\n  no good" in site.text("up", code=1)

    assert not list(site.data.iterdir())
    site.configure("body", run="python shop.py", persist=[".env", "uploads", "new/"])
    site.lychd("up")
    assert site.get("[Path('new').is_dir(), LIVE]") == [True, True]
    assert site.get()["items"] == ["apple"]


@pytest.mark.slow
def test_an_existing_database_is_not_migrated_without_consent(site, checkout):
    migrates = at_boot("__import__('migrate').migrate()")
    change(checkout, {"migrations/2.sql": ADD_COLOUR, "shop.py": migrates})
    adopt(site, checkout)

    assert "would migrate the existing database: + shop.db: items.colour" in site.text("up", code=1)

    site.lychd("up", "--migrate")
    assert site.columns() == ["id", "name", "colour"]


@pytest.mark.slow
def test_an_update_can_come_before_the_first_start(site, checkout):
    adopt(site, checkout)
    site.release({"migrations/2.sql": ADD_COLOUR})

    assert site.promote()["rehearsal"]["rows"] == {"shop.db: items": [1, 1]}

    assert not site.lychd("status")["running"]
    site.lychd("up")
    assert site.get() == {"version": "2", "greeting": "howdy", "items": ["apple"]}


@pytest.mark.slow
def test_the_old_environments_versions_and_extra_packages_are_kept(site, checkout):
    change(checkout, {"requirements.txt": "six\n"})
    for args in (["venv", "-p", sys.executable], ["pip", "install", "six==1.15.0", "idna==3.4"]):
        subprocess.run(
            [find_uv_bin(), "-q", *args],
            cwd=checkout,
            env=site.env | {"VIRTUAL_ENV": ".venv"},
            check=True,
        )

    adopt(site, checkout)

    assert 'requires = ["idna"]' in (site.home / "codex.toml").read_text()
    assert site.python("import six, idna; print(six.__version__, idna.__version__)") == "1.15.0 3.4"


@pytest.mark.slow
def test_a_checkout_after_years_of_updating_by_hand(site, checkout):
    git(checkout, "remote", "rename", "origin", "upstream")
    git(site.root, "clone", "--bare", checkout, "fork.git")
    git(checkout, "remote", "add", "-f", "origin", site.root / "fork.git")
    git(checkout, "branch", "--set-upstream-to=origin/main")
    for before, greeting in (("hello", "hi"), ("hi", "hey")):
        site.release({"shop.py": (f'"{before}"', f'"{greeting}"')})
        stumble(checkout, "pull", "--no-rebase", "upstream", "main")
        shutil.copy(checkout / "shop.py", checkout / "shop.py.orig")
        choose(checkout / "shop.py", f'GREETING = "{greeting} and howdy"\n')
        git(checkout, "commit", "--all", "--no-edit")
    change(checkout, {"README.md": "Tried."})
    git(checkout, "commit", "--all", "--message", "Try")
    git(checkout, "revert", "--no-edit", "HEAD")
    change(checkout, {"README.md": SECRET})
    git(checkout, "stash")
    (checkout / "plugins").mkdir()
    repository(checkout / "plugins/tax", {"tax.py": "1"})
    change(checkout, {".git/index.lock": "", ".git/info/exclude": "mine.cfg", "mine.cfg": SECRET})
    subprocess.run(["chmod", "-R", "+x", checkout], check=True)
    git(site.upstream, "branch", "-m", "trunk")
    (link := site.root / "live").symlink_to(checkout)
    before = state(checkout)

    notes = "\n".join(adopt(site, link)["notes"])
    site.lychd("up")
    site.release({"README.md": "New."})
    record = site.promote()

    assert f"follows the branch trunk of {site.upstream}." in notes and "1 stash(es)" in notes
    assert site.get() == {"version": "4", "greeting": "hey and howdy", "items": ["apple"]}
    names = ["README.md", "mine.py", "mine.cfg", "plugins/tax/tax.py"]
    assert site.get(f"[open(name).read() for name in {names}]") == ["New.", "1", SECRET, "1"]
    assert not record["repairs"] and not is_stored(SECRET, site.home)
    assert state(checkout) == before


@pytest.mark.slow
def test_an_unpacked_release_with_the_daemon_in_a_subfolder(site):
    (site.upstream / "server").mkdir()
    git(site.upstream, "mv", "shop.py", "migrate.py", "migrations", "tests", "server")
    for number in (1, 2):
        edit = (f'VERSION = "{number}"', f'VERSION = "{number + 1}"')
        commit(site.upstream, "Release", {"server/shop.py": edit, "server/requirements.txt": ""})
        git(site.upstream, "tag", f"v{number + 1}.0")
        if number == 1:
            folder = shutil.copytree(site.upstream, site.root / "shop-2.0")
    inner = site.text("init", "--adopt", folder / "server", code=1)
    assert f"not the top of a git checkout: {folder} is" in inner
    shutil.rmtree(folder / ".git")
    change(folder / "server", {"shop.py": HOWDY, ".env": SECRET, "uploads/cat.jpg": "meow"})
    body = {"run": "cd server && python shop.py", "test": "cd server && python -m pytest"}
    data = {"migrate": "cd server && python migrate.py", "downgrade": None}
    codex = site.codex(body=body | {"persist": []}, phylactery=data)
    before = state(folder)

    site.lychd("init", site.upstream, "--adopt", folder, "--tags", "v*", "--codex", codex)
    site.lychd("up")
    site.promote()

    served = site.get("[VERSION, GREETING, LIVE, open('uploads/cat.jpg').read()]")
    assert served == ["3", "howdy", True, "meow"]
    assert state(folder) == before and not is_stored(SECRET, site.home)


@pytest.mark.slow
def test_eject_hands_back_a_checkout_that_runs_and_pulls(site, checkout):
    adopt(site, checkout)
    site.lychd("up")
    site.release()
    site.promote()
    site.post("pear")
    ejected = site.root / "ejected"

    site.lychd("eject", ejected)

    site.lychd("down")
    assert git(ejected, "status", "--short") == ""
    assert (ejected / "uploads/cat.jpg").read_text() == "meow"
    site.release()
    git(ejected, "pull", "--rebase")
    by_hand = subprocess.Popen([sys.executable, "shop.py"], cwd=ejected, env=site.env)
    try:
        assert eventually(site.get) == {
            "version": "3",
            "greeting": "howdy",
            "items": ["apple", "pear"],
        }
    finally:
        by_hand.kill()
        by_hand.wait()
    assert "not empty" in site.text("eject", ejected, code=1)


def test_a_secret_among_the_code_is_never_committed(site, checkout):
    commit(site.upstream, "Add settings", {"settings.py": "KEY = None\n", "conf.ini": ""})
    git(checkout, "pull", "--rebase")
    change(checkout, {"settings.py": f"API_KEY = {SECRET!r}\n", "plain.txt": SECRET})
    secrets = {"KEY": {"file": str(checkout / "plain.txt")}}
    codex = site.codex(body={"secrets": secrets, "persist": ["conf.ini"]})
    assert "seems to add a secret" in site.text(
        "init", "--adopt", checkout, "--codex", codex, code=1
    )
    git(checkout, "restore", "settings.py")

    site.lychd("init", "--adopt", checkout, "--codex", codex)

    assert git(site.local, "log", "--all", f"-S{SECRET}", "--format=%s") == ""
    change(site.local, {"conf.ini": SECRET})
    assert "keeps that path private" in site.text("evolve", code=1)
