"""A conflicted uv.lock is locked again; two Alembic heads are joined."""

import pytest

from indexes import Index
from lychd.revisions import Graph
from projects import PROJECT, begin, depend, lock, pins, revision, with_alembic
from sites import change, commit


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "index") as served:
        for name in ("apple", "berry", "cherry", "date", "elder", "pytest"):
            served.wheel(name, "1")
        yield served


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


def test_a_revision_counts_as_lost_only_where_that_is_sure():
    def graph(**ids):
        return Graph({n: f"revision = {i}\ndown_revision = None".encode() for n, i in ids.items()})

    old = graph(a="'a'")

    assert [one.path for one in graph(b="'b'").lacks(old, ["a", "unheard of"])] == ["a"]
    assert not graph(moved="'a'").lacks(old, ["a"])
    assert not graph(a="computed()", b="'b'").lacks(old, ["a"])
    assert not graph().lacks(old, ["a"])  # the migrations may now be in a dependency
