"""A conflicted uv.lock is locked again; two Alembic heads are joined."""

import subprocess
import sys
import tomllib

import pytest
from uv import find_uv_bin

from indexes import Index
from lychd.revisions import Graph
from sites import change, commit, git

PROJECT = """[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = ["apple", "berry", "cherry"]
"""
ENV = """import os
from alembic import context
from sqlalchemy import create_engine

with create_engine(os.environ["DATABASE_URL"]).begin() as connection:
    context.configure(connection=connection)
    context.run_migrations()
"""


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "index") as served:
        for name in ("apple", "berry", "cherry", "date", "elder", "pytest"):
            served.wheel(name, "1")
        yield served


def lock(folder, index, *options):
    argv = [find_uv_bin(), "lock", "-q", "-p", sys.executable, "--default-index", index.url]
    subprocess.run([*argv, "--no-config", "--no-cache", *options], cwd=folder, check=True)


def depend(folder, index, name, *options):
    change(folder, {"pyproject.toml": ('"cherry"', f'"cherry", "{name}"')})
    lock(folder, index, *options)
    commit(folder, f"Depend on {name}")


def begin(site, index, files):
    change(site.upstream, files)
    lock(site.upstream, index)
    commit(site.upstream, "Lock")
    return site.start(forge={"indexes": [index.url]}, body={"test": ""})


def pins(folder):
    packages = tomllib.loads((folder / "uv.lock").read_text())["package"]
    return " ".join(p["name"] + p.get("version", "") for p in packages)


@pytest.mark.slow
def test_the_lock_gets_both_new_dependencies_and_no_other_pin_moves(site, index):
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


@pytest.mark.slow
def test_locking_again_runs_no_code_outside_the_tomb(site, index):
    proof = site.root / "built-on-the-host"
    mark = f"import os\nif os.environ.get('USER') != 'tomb': open({str(proof)!r}, 'w')\n"
    index.source("fig", "1", {"fig.py": ""}, on_build=mark)
    member = "[project]\nname = 'tool'\nversion = '1'\ndependencies = ['fig']\n"
    root = PROJECT.replace('version = "1"', 'dynamic = ["version"]').replace(
        '"apple"', '"apple", "tool"'
    )
    root += (
        "[tool.uv.workspace]\nmembers = ['tools/*']\n[tool.uv.sources]\ntool = {workspace = true}\n"
    )
    root += "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    change(site.upstream, {"backend.py": mark + BACKEND})
    shop = begin(site, index, {"pyproject.toml": root, "tools/tool/pyproject.toml": member})
    depend(shop.local, index, "date")
    depend(shop.upstream, index, "elder")
    proof.unlink()

    shop.promote()

    assert not proof.exists()
    assert pins(shop.local) == "apple1 berry1 cherry1 date1 elder1 fig1 shop tool1"
    lock(shop.local, index, "--check")


BACKEND = """
import tomllib, zipfile

def build_editable(folder, *_, **__):
    needs = tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]
    about = "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n"
    with zipfile.ZipFile(f"{folder}/shop-1-py3-none-any.whl", "w") as wheel:
        about += "".join(f"Requires-Dist: {name}\\n" for name in needs)
        wheel.writestr("shop-1.dist-info/METADATA", about)
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return "shop-1-py3-none-any.whl"

build_wheel = build_editable
"""


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["url", "other files"])
def test_a_lock_that_cannot_be_trusted_is_left_to_the_magus(site, index, fault):
    shop = begin(site, index, {"pyproject.toml": PROJECT})
    depend(shop.local, index, "date")
    depend(shop.upstream, index, "elder")
    if fault == "url":
        at_url = f'["fig @ {index.url}fig.tar.gz", "apple"'
        commit(shop.upstream, "From a URL", {"pyproject.toml": ('["apple"', at_url)})
    else:
        (index.folder / "elder/index.html").unlink()
        index.wheel("elder", "1", {"elder.py": "swapped = True"})

    (why,) = shop.rejection()["attempts"]

    assert ("from a URL" if fault == "url" else "other files for elder 1") in why


def revision(name, parent):
    column = "id INTEGER PRIMARY KEY, name TEXT"
    return {f"alembic/versions/{name}.py": (
        f"from alembic import op\nrevision: str = {name!r}\ndown_revision: str = {parent!r}\n"
        f"def upgrade(): op.execute('CREATE TABLE {name} ({column})')\n"
        f"def downgrade(): op.execute('DROP TABLE {name}')\n"
    )}  # fmt: skip


def with_alembic(site):
    files = {"alembic.ini": "[alembic]\nscript_location = alembic\n", "alembic/env.py": ENV}
    files |= revision("items", None) | {"requirements.txt": "alembic"}
    commit(site.upstream, "Use Alembic", files)
    return site.start(phylactery={"migrate": None, "downgrade": None})


@pytest.mark.slow
def test_two_heads_are_joined_update_after_update_and_can_be_downgraded(site):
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


@pytest.mark.slow
def test_a_head_that_local_gains_while_an_update_waits_is_joined_and_a_namesake_is_named(site):
    shop = with_alembic(site)
    shop.release(revision("one", "items"))
    shop.candidate()
    commit(shop.local, "My table", revision("mine", "items"))
    shop.lychd("approve")
    assert [repair["method"] for repair in shop.promote()["repairs"]] == ["merge revision"]

    ((path, text),) = revision("two", "one").items()
    commit(shop.local, "Another", {path.replace("two", "my_two"): text})
    shop.release({path: text})
    assert "my_two.py and upstream's alembic/versions/two.py are both" in shop.rejection()["reason"]


def test_a_branch_that_never_joined_is_not_downgraded():
    parents = {"a": None, "mine": "a", "theirs": "a", "join": ("mine", "theirs"), "aside": "a"}
    graph = Graph(
        {n: f"revision = {n!r}\ndown_revision = {p!r}".encode() for n, p in parents.items()}
    )

    assert graph.way_down(["mine"]) == ["mine", "theirs@a"]
    assert graph.way_down(["a"]) == ["a"]
