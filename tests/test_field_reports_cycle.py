"""Faults that other updaters shipped: in repairs, environments, migrations and retries."""

import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from uv import find_uv_bin

from endpoints import Endpoint
from indexes import Index, Quiet
from lychd_base.files import tree_digests
from projects import PROJECT, begin, depend, lock, pins, revision, with_alembic
from sites import ADD_COLOUR, DIES_LIVE, change, choose, commit, eventually, git

pytestmark = pytest.mark.slow


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "index") as served:
        for name in ("apple", "berry", "cherry", "date", "elder", "pytest"):
            served.wheel(name, "1")
        yield served


def live(shop):
    """Equal for as long as the same process serves the same files and data."""
    folders = [shop.home / "crypt/current" / part for part in ("src", "env")]
    mark = "globals().setdefault('MARK', os.urandom(8).hex())"
    return shop.get(mark), [tree_digests(folder.resolve()) for folder in folders], dump(shop)


def dump(shop):
    with closing(sqlite3.connect(shop.data / "shop.db")) as database:
        return [*database.iterdump()]


def test_a_repair_that_leaves_markers_is_rejected(site):
    """NousResearch/hermes-agent 7010: whoever repairs, and whichever marker is left."""
    commit(site.upstream, "Add settings", {"shop.yaml": "mode: plain\n", "late.py": "N = 'a'\n"})
    shop = site.start()
    commit(shop.local, "Mine", {"shop.yaml": "mode: mine\n", "late.py": "N = 'mine'\n"})
    shop.release({"shop.yaml": "mode: theirs\n", "late.py": "N = 'theirs'\n"})
    before, local = live(shop), git(shop.local, "rev-parse", "HEAD")
    with Endpoint() as model:
        marked = "<<<<<<< a\nN = 'theirs'\n=======\nN = 'mine'\n>>>>>>> b"
        answers = [marked, "mode: theirs\n=======\nmode: mine"]
        model.script = [{"resolutions": [answer]} for answer in answers]
        settings = {"api": "openai", "url": model.url, "name": "small"}
        shop.configure("smith", model=settings, attempts=1, candidates=1)

        refusal = shop.rejection()["attempts"][-1]

    for name in ("late.py", "shop.yaml"):
        assert f"core/{name}: conflict markers are left" in refusal

    code, settings = map(Path, shop.lychd("resolve")["conflicts"])
    choose(code, "N = 'both'\n>>>>>>> theirs\n")
    choose(settings, "<<<<<<< mine\nmode: both\n")
    assert "markers are left in late.py, shop.yaml" in shop.lychd("resolve", code=4)["notice"]

    shop.lychd("resolve")
    code.write_text("N = 'both'\n")
    settings.write_text("mode: mine\n||||||| base\nmode: plain\n=======\nmode: theirs\n")
    assert "markers are left in shop.yaml" in shop.lychd("resolve", code=4)["notice"]
    assert live(shop) == before and git(shop.local, "rev-parse", "HEAD") == local


def test_files_that_the_daemon_writes_during_an_update_outlive_the_rollback(site):
    """jj-vcs/jj 9293: in its sources, a persisted folder, a state folder and its generation."""
    shop = site.start(body={"persist": [".env", "uploads"]}, phylactery={"also": ["state/"]})
    folders = [shop.local, shop.data / "uploads", shop.data / "state"]

    def write(name, *more):
        for folder in (*folders, *more):
            shop.get(f"Path({str(folder)!r}, {name!r}).write_text({name!r})")

    shop.release({"migrations/2.sql": ADD_COLOUR, "shop.py": DIES_LIVE})
    shop.candidate()
    write("first.txt", ".")
    shop.lychd("approve", code=5)
    shop.release({"shop.py": DIES_LIVE[::-1]})
    assert shop.get("Path('first.txt').read_text()") == "first.txt"
    assert all((folder / "first.txt").read_text() == "first.txt" for folder in folders)

    shop.candidate()
    write("second.txt")
    shop.lychd("approve")
    write("third.txt", ".")
    shop.lychd("rollback")

    assert shop.get("VERSION") == "1" and shop.columns() == ["id", "name"]
    for name in ("second.txt", "third.txt"):
        assert [(folder / name).read_text() for folder in folders] == [name] * 3
    assert (shop.home / "snapshots/written-in-generation-3/src/third.txt").exists()
    # That one was a local change of the undone generation.
    assert git(shop.local, "show", "set-aside/cycle-4:first.txt") == "first.txt"


def test_the_lock_gets_both_new_dependencies_and_no_other_pin_moves(site, index):
    """astral-sh/uv 9671: both sides add a dependency."""
    shop = begin(site, index, {"pyproject.toml": PROJECT})
    for name in ("apple", "berry", "cherry"):
        index.wheel(name, "2")
    depend(shop.local, index, "date", "--upgrade-package", "apple")
    depend(shop.upstream, index, "elder", "--upgrade-package", "berry")
    for name in ("apple", "berry", "date", "elder"):
        index.wheel(name, "3")

    record = shop.promote()

    assert pins(shop.local) == "apple2 berry2 cherry1 date1 elder1 shop1"
    lock(shop.local, index, "--check")
    assert record["repairs"][-1]["evidence"] == [
        "3 of upstream's 4 pins are unchanged", "apple 1 -> 2", "date (absent) -> 1",
    ]  # fmt: skip
    assert shop.python("import date, elder; print(date.VERSION, elder.VERSION)") == "1 1"
    assert git(shop.local, "log", "--format=%s", "-2") == "Depend on date\nDepend on elder"


def test_an_extra_and_a_group_are_there_after_the_update_and_the_rollback(site, index):
    """open-jarvis/OpenJarvis 712: nothing but the old environment says that they are used."""
    project = PROJECT.replace(', "berry", "cherry"]', "]\noptional-dependencies.fast = ['berry']")
    project += "[dependency-groups]\nserver = ['cherry']\n"
    project += "dev = ['elder', {include-group = 'server'}]\n"
    change(site.upstream, {"pyproject.toml": project})
    lock(site.upstream, index)
    commit(site.upstream, "Lock")
    git(site.root, "clone", site.upstream, checkout := site.root / "checkout")
    sync = ["sync", "-q", "--no-config", "--frozen", "-p", sys.executable, "--no-dev"]
    sync += ["--extra", "fast", "--group", "server"]
    subprocess.run([find_uv_bin(), *sync], cwd=checkout, check=True)
    codex = site.codex(forge={"indexes": [index.url]}, body={"test": "python -c 'import elder'"})
    site.lychd("init", "--adopt", checkout, "--codex", codex)
    site.lychd("up")
    versions = "[__import__(name).VERSION for name in ('berry', 'cherry')]"
    for name in ("berry", "cherry"):
        index.wheel(name, "2")
    lock(site.upstream, index, "--upgrade")
    site.release()

    assert site.promote()["dependencies"] == ["berry 1 -> 2", "cherry 1 -> 2"]
    assert site.get(versions) == ["2", "2"]
    site.lychd("rollback")
    assert site.get(versions) == ["1", "1"]


def test_a_kill_during_the_install_leaves_the_live_environment_whole(site, index, monkeypatch):
    """NousResearch/hermes-agent 42172: and no installer lives on to spoil the retry."""
    shop = begin(site, index, {"pyproject.toml": PROJECT})
    index.wheel("apple", "2")
    depend(shop.upstream, index, "date", "--upgrade-package", "apple")
    before, installers, released = live(shop), [], threading.Event()

    def stall_the_installer(handler):
        if handler.path.endswith(".whl") and not installers:
            running = psutil.Process(evolving.pid).children(recursive=True)
            installers.extend(one for one in running if "install" in one.cmdline())
        if installers:
            released.wait()
        super(Quiet, handler).do_GET()

    monkeypatch.setattr(Quiet, "do_GET", stall_the_installer, raising=False)
    shop.env["UV_HTTP_TIMEOUT"] = "3600"
    evolving = shop.launch("evolve")
    try:
        eventually(lambda: installers, 300)
        evolving.kill()
        evolving.wait()
        assert (shop.home / "crypt/generations/2/env").exists()
        eventually(lambda: all(map(is_gone, installers)))
    finally:
        released.set()
    monkeypatch.undo()

    assert live(shop) == before and shop.get("__import__('apple').VERSION") == "1"
    shop.promote()
    assert shop.get("[__import__(name).VERSION for name in ('apple', 'date')]") == ["2", "1"]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_module_that_keeps_its_size_and_time_is_new_only_to_the_new_process(site):
    """NousResearch/hermes-agent 72525: changed by upstream, or copied into Local with its time."""
    commit(site.upstream, "Add modules", {f"{n}.py": "WORD = 'old'\n" for n in ("one", "two")})
    shop = site.start()
    words = "[__import__(name).WORD for name in ('one', 'two')]"
    for folder, name in ((shop.upstream, "one.py"), (shop.local, "two.py")):
        os.utime(folder / name, (1e9, 1e9))
    assert shop.lychd("evolve")["outcome"] == "up-to-date"
    for folder, name in ((shop.upstream, "one.py"), (shop.local, "two.py")):
        change(folder, {name: ("old", "new")})
        os.utime(folder / name, (1e9, 1e9))
    shop.release()

    shop.candidate()
    assert shop.get(words) == ["old", "old"]
    shop.lychd("approve")
    assert shop.get(words) == ["new", "new"]
    shop.lychd("rollback")
    assert shop.get(words) == ["old", "old"]


def test_every_use_of_a_moved_symbol_is_found_before_the_switch(shop):
    """home-assistant/core 129551: in extensions that have tests, have none, or import late."""
    uses = "from shop import price\n\n\ndef cost():\n    return price(100)\n"
    test = "import tested\n\n\ndef test_cost():\n    assert tested.cost() == 1\n"
    change(shop.root, {
        "tested/tested.py": uses, "tested/test_tested.py": test, "untested/untested.py": uses,
        "late/late.py": "def cost():\n    from shop import price\n\n    return price(100)\n",
    })  # fmt: skip
    for name in (names := ("late", "tested", "untested")):
        shop.lychd("extension", "add", shop.root / name)
    shop.promote()
    price = "def price(cents):\n    return cents / 100\n"
    test = [("import shop", "import money"), ("shop.price", "money.price")]
    shop.release({"shop.py": (price, ""), "money.py": price, "tests/test_shop.py": test})
    before = live(shop)

    found = shop.candidate()["breaks"]

    assert sorted((one["file"], one["line"], one["fate"]) for one in found) == [
        ("late.py", 2, "repaired"), ("tested.py", 1, "repaired"), ("untested.py", 1, "repaired"),
    ]  # fmt: skip
    assert live(shop) == before
    shop.lychd("approve")
    assert shop.get(f"[__import__(name).cost() for name in {names}]") == [1, 1, 1]


def test_a_batch_migration_that_raises_half_way_is_undone_and_a_corrected_one_works(site):
    """IBM/mcp-context-forge 3420: SQLite keeps the tables that it made before the error."""
    shop = with_alembic(site)
    shop.post("apple")
    batch = "with op.batch_alter_table('items') as t: t.create_unique_constraint('once', ['name'])"
    shop.release(faulty := revision("one", "items", batch))
    shop.candidate()
    shop.post("apple")  # which the rehearsal could not foresee
    saved = dump(shop)

    record = shop.lychd("approve", code=5)["record"]

    assert "_alembic_tmp_items" in record["trace"] and "UNIQUE constraint failed" in record["trace"]
    assert dump(shop) == saved and shop.get("VERSION") == "1"
    (path,) = faulty
    shop.release({path: ("['name']", "['id', 'name']")})
    shop.promote()
    assert shop.sql("SELECT * FROM alembic_version") == [("one",)]
    assert shop.get() == {"version": "3", "greeting": "hello", "items": ["apple", "apple"]}


def test_two_heads_are_joined_update_after_update_and_can_be_downgraded(site):
    """mozilla-ai/otari 673: a local revision has run, and upstream adds a sibling."""

    def tables():
        found = site.sql("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1")
        return " ".join(name for (name,) in found if name != "alembic_version")

    shop = with_alembic(site)
    commit(shop.local, "My table", revision("mine", "items"))
    shop.promote()
    shop.sql("INSERT INTO mine (name) VALUES ('kept')")

    for name, parent in (("one", "items"), ("two", "one")):
        shop.release(revision(name, parent))
        record = shop.promote()
        assert [repair["method"] for repair in record["repairs"]] == ["merge revision"]
        assert record["rehearsal"]["reversible"]
        shop.post(f"after {name}")
    assert tables() == "items mine one two"
    shop.release()
    assert not shop.promote()["repairs"]

    assert shop.lychd("rollback", 2)["record"]["way_back"] == "downgrade"
    assert tables() == "items mine" and shop.sql("SELECT name FROM mine") == [("kept",)]
    assert shop.get()["items"] == ["after one", "after two"]


def test_a_candidate_that_lacks_the_live_revision_is_rejected_before_any_downtime(site):
    """IBM/mcp-context-forge 5186: also where no migration command would notice."""
    shop = with_alembic(site)
    ((old, text),) = revision("items", None).items()
    shop.release({old: None, "alembic/versions/all.py": text.replace("= 'items'", "= 'all'")})
    before = live(shop)

    for migrate in ("alembic upgrade head", ""):
        shop.configure("phylactery", migrate=migrate)
        reason = shop.rejection()["reason"]
        assert f"at revision items, which the candidate no longer has ({old})" in reason
    assert live(shop) == before


def test_rows_that_a_table_rebuild_takes_along_are_shown_before_consent(site):
    """DeytaHQ/khora 1583: dropping the parent fires its children's ON DELETE."""
    children = (
        "CREATE TABLE tags (item REFERENCES items ON DELETE CASCADE);"
        "CREATE TABLE notes (item REFERENCES items ON DELETE SET NULL)"
    )
    commit(site.upstream, "Add children", {"migrations/2.sql": children})
    shop = site.start()
    shop.post("apple")
    for table in ("tags", "tags", "notes"):
        shop.sql(f"INSERT INTO {table} VALUES (1)")
    rebuild = (
        "PRAGMA foreign_keys = ON; CREATE TABLE new (id INTEGER PRIMARY KEY, name TEXT {});"
        "INSERT INTO new SELECT * FROM items; DROP TABLE items; ALTER TABLE new RENAME TO items"
    )
    script = rebuild.format("NOT NULL") + "\n-- down\n" + rebuild.format("")
    shop.release({"migrations/3.sql": script})
    before = live(shop)

    review = shop.text("evolve", code=3)

    assert "shop.db: tags: 2 -> 0 rows (2 LOST)" in review
    assert "contents changed: shop.db: notes, shop.db: tags" in review
    assert "the downgrade does not bring back the rows of shop.db: tags" in review
    assert live(shop) == before


def test_a_broken_target_is_skipped_the_second_time_with_the_reason(shop):
    """avibe-bot/avibe 1567: whether it failed its tests or its start."""

    def is_skipped(failed, why):
        before, cycles = live(shop), shop.lychd("log")["cycles"]
        again = shop.lychd("evolve", code=4)
        assert (again["outcome"], again["cycle"]) == ("skipped", failed["id"])
        assert why in failed["reason"] and failed["reason"] in again["notice"]
        assert "--retry" in again["notice"]
        assert live(shop) == before and shop.lychd("log")["cycles"] == cycles

    shop.release({"shop.py": ("/ 100", "/ 10")})
    is_skipped(shop.rejection(), "Tests of core fail")

    shop.release({"shop.py": [("/ 10", "/ 100"), DIES_LIVE]})
    shop.candidate()
    is_skipped(shop.lychd("approve", code=5)["record"], "exited with status 1")
