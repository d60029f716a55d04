"""The image of each generation: what it holds, when it is built, and which are kept."""

import hashlib
import subprocess
import sys
import tarfile
from contextlib import suppress

import psutil
import pytest

from container_hosts import Operator, container_host
from engines import BASE
from indexes import Index
from lychd import images
from lychd.home import Home
from sites import HOWDY, SECRET, at_boot, change, commit, eventually

pytestmark = pytest.mark.slow
PACKAGED = """
[project]
name = "shop"
version = "1"
dependencies = ["six", "markupsafe"]
scripts = { shop = "shop:serve" }
[build-system]
requires = ["setuptools"]
[tool.setuptools]
py-modules = ["shop"]
"""


@pytest.fixture
def engine():
    with container_host() as host:
        yield host


@pytest.fixture
def site(engine):
    return Operator(engine)


@pytest.fixture
def forge(engine):
    return {"container": True, "base": BASE, "engine": engine.socket}


@pytest.fixture
def shop(site, forge):
    site.start(forge=forge).post("apple")
    return site


def name(site, tag):
    return images.name(Home(site.home), tag)


def tags(engine, site):
    found = (tag.removeprefix(name(site, "")) for tag in engine.names() if name(site, "") in tag)
    return [tag.partition("-")[0] for tag in found]


def python(engine, site, number, code):
    return engine.call("podman", "run", "--rm", name(site, number), "python", "-c", code)


def paths_in(archive, layer):
    with tarfile.open(fileobj=archive.extractfile(f"{layer.removeprefix('sha256:')}.tar")) as tar:
        return tar.getnames()


def test_an_image_holds_what_was_verified_and_shares_its_packages(site, engine, forge):
    commit(site.upstream, "Package it", {"pyproject.toml": PACKAGED})
    change(site.root, {"key": SECRET, "mine/mine.py": "NAME = 'mine'"})
    site.start(forge=forge, body={"run": "shop", "secrets": {"KEY": {"file": "../key"}}})
    site.post("an-item-in-the-data")
    change(site.local, {"shop.py": HOWDY})
    site.lychd("extension", "add", site.root / "mine")
    upstream = site.release()
    site.candidate()
    assert tags(engine, site) == ["1", "packages"]  # none before consent

    record = site.lychd("approve")["record"]

    assert not record["notes"]
    first, second = (engine.api.inspect_image(name(site, number)) for number in (1, 2))
    lock = (site.home / "crypt/current/requirements.lock").read_bytes()
    assert second["Config"]["Labels"].items() >= {
        "lychd.commit.core": record["repositories"]["core"]["tip"],
        "lychd.commit.mine": record["repositories"]["mine"]["tip"],
        "lychd.upstream.core": upstream,
        "lychd.lock": f"sha256:{hashlib.sha256(lock).hexdigest()}",
    }.items()  # fmt: skip
    assert first["RootFS"]["Layers"][:2] == second["RootFS"]["Layers"][:2]
    look = "import shop, mine, six, markupsafe._speedups; print(shop.GREETING, mine.NAME)"
    assert python(engine, site, 2, look) == "howdy mine"

    saved = engine.root / "saved.tar"
    engine.call("podman", "save", "--output", saved, name(site, 2))
    for private in (SECRET, "an-item-in-the-data", "[phylactery]"):
        assert private.encode() not in saved.read_bytes()
    with tarfile.open(saved) as archive:
        packages, own = (paths_in(archive, layer) for layer in second["RootFS"]["Layers"][1:])
    parts = {part for path in (*packages, *own) for part in path.split("/")}
    assert not parts & {".git", ".jj", "codex.toml", "journal.db", "pytest", "test-env"}
    assert any(path.endswith("/six.py") for path in packages)


def test_a_bodys_containerfile_makes_the_base_and_cannot_replace_the_code(shop, engine):
    recipe = """
        ARG BASE
        FROM $BASE
        COPY . /app
        RUN echo 'VERSION = "unverified"' >/app/shop.py && echo made >/app/tool
        ENV PYTHONPATH=/app
        USER 1234
        CMD ["false"]
    """
    shop.release({"Containerfile": recipe})

    shop.promote()

    look = "import os; os.chdir('/'); import shop; print(shop.VERSION, open('/app/tool').read())"
    assert python(engine, shop, 2, look) == "2 made"


SMUGGLE = f"COPY shop.py {images.PLACE}/env/lib/smuggled.py"
FAULTS = {
    "fails": ("RUN echo no luck && false", {}, "no luck"),
    "is malformed": ("FORM this", {}, "FORM"),
    "has no such Python": ("RUN rm /usr/local/bin/python3.*", {}, "cannot run python3."),
    "adds to the generation": (SMUGGLE, {}, "env/lib/smuggled.py differs"),
    "lacks a library": ("RUN rm /lib*/*/libsqlite3*", {}, "boots in the Tomb, and not in"),
    "writes to its sources": ("", {"shop.py": at_boot("open('pid', 'w')")}, "under `persist`"),
}


@pytest.mark.parametrize(("line", "more", "said"), FAULTS.values(), ids=FAULTS)
def test_a_bad_image_leaves_the_service_alone(shop, engine, line, more, said):
    pid = shop.get("os.getpid(), os.stat('/proc/self/ns/pid').st_ino")
    shop.release({"Containerfile": f"FROM {BASE}\n{line}\n", **more})
    shop.candidate()

    told = shop.text("approve", code=1)

    assert said in told and "Cycle 2 still waits" in told
    assert shop.get("os.getpid(), os.stat('/proc/self/ns/pid').st_ino") == pid
    assert shop.step()[0] == "awaiting-consent" and "2" not in tags(engine, shop)


def test_a_module_that_cannot_be_loaded_there_is_found_before_it_is_imported(site, engine, forge):
    module = site.root / "needy.so"
    compiler = ["cc", "-shared", "-xc", "/dev/null", "-o", module, "-Wl,--no-as-needed"]
    subprocess.run([*compiler, "-l:libanl.so.1"], check=True)  # which the base does not have
    with Index(site.root / "index") as index:
        index.wheel("pytest", "1", {"pytest.py": ""})
        index.wheel("needy", "1", {"needy.so": module.read_bytes(), "junk.so": "loads nowhere"})
        commit(site.upstream, "Depend", {"requirements.txt": "needy\n"})
        site.prepare(forge=forge | {"indexes": [index.url]})

    assert "needy.so cannot be loaded in the image: libanl" in site.text("up", code=1)


def test_a_body_that_needs_its_data_to_boot_is_checked_on_a_copy(shop):
    needs_items = at_boot(
        "with connect() as db: assert db.execute('SELECT 1 FROM items').fetchall()"
    )
    shop.release({"shop.py": needs_items})
    assert shop.promote()["notes"] == []


def test_a_boot_that_no_sandbox_can_show_is_reported_as_not_checked(site, forge):
    commit(site.upstream, "Need the settings", {"shop.py": at_boot("assert LIVE")})
    site.prepare(forge=forge)
    change(site.data, {".env": "TOKEN=real"})

    assert "Not checked: the trial boot in its image" in site.text("up")


def is_sleeping(engine):
    with suppress(psutil.NoSuchProcess):
        return any(one.name() == "sleep" for one in psutil.Process(engine.pid).children(True))


def test_a_build_that_takes_too_long_is_cut_off(site, engine, forge):
    commit(site.upstream, "Contain it", {"Containerfile": f"FROM {BASE}\nRUN sleep 20\n"})
    site.prepare(forge=forge, tomb={"timeout": 10})

    assert "Building the Containerfile failed: it took over 10 s" in site.text("up", code=1)


def test_a_killed_build_leaves_a_preauthorized_candidate_waiting(site, engine, forge):
    recipe = f"FROM {BASE}\nCOPY README.md /\nRUN sh /README.md\n"
    commit(site.upstream, "Contain it", {"Containerfile": recipe, "README.md": "true"})
    site.start(forge=forge, consent={"preauthorize": ["docs"]})
    commit(site.upstream, "Reword", {"README.md": "sleep 3"})
    with site.launch("evolve") as command:
        eventually(lambda: is_sleeping(engine), 300)
        psutil.Process(command.pid).children()[0].kill()  # LychD itself, within the namespaces

    assert site.get()["version"] == "1"
    assert "the build of its image did not finish" in site.text("evolve", code=3)
    assert site.lychd("approve")["outcome"] == "promoted"
    assert "2" in tags(engine, site)


def test_a_change_to_the_containerfile_is_never_preauthorized(site, forge):
    recipe = "tests/Containerfile"  # where any other change would be
    commit(site.upstream, "Contain it", {recipe: f"FROM {BASE}\n"})
    site.start(forge=forge | {"containerfile": recipe}, consent={"preauthorize": ["tests"]})
    commit(site.upstream, "Add a step", {recipe: f"FROM {BASE}\nRUN true\n"})

    assert site.candidate()["needs_consent"] == [
        f"it changes {recipe}, which is built outside the Tomb"
    ]


def test_a_missing_engine_or_base_is_named_and_nothing_is_pulled(site, engine, forge):
    absent = {"engine": str(site.root / "no.sock"), "base": None}
    site.prepare(forge=forge | absent)
    assert f"No container engine answers at {site.root}/no.sock" in site.text("up", code=1)

    site.configure("forge", engine=engine.socket)
    assert f"podman pull python:3.{sys.version_info.minor}-slim" in site.text("up", code=1)

    site.configure("forge", base=BASE)
    assert site.lychd("up")["running"]


def test_images_begin_when_the_codex_asks_for_them(site, engine, forge):
    site.start(forge={"engine": str(site.root / "no.sock")})
    assert site.lychd("gc")["notes"] == []
    site.configure("forge", **forge)

    site.promote()

    assert tags(engine, site) == ["2", "packages"]
    assert site.lychd("rollback")["outcome"] == "restored"


def test_a_rollback_gets_its_image_without_what_the_body_wrote(shop, engine):
    shop.python("open('written', 'w').write('private')")
    shop.release()
    shop.promote()
    engine.api.remove_image(name(shop, 1))
    readme = shop.home / "crypt/generations/1/src/README.md"
    sealed = readme.read_text()
    readme.write_text("changed")
    assert "changed after it was verified: src/README.md" in shop.text("rollback", code=1)
    readme.write_text(sealed)
    moved = engine.root / "moved.sock"
    shop.configure("forge", engine=str(moved))
    assert f"No container engine answers at {moved}" in shop.text("rollback", code=1)
    moved.symlink_to(engine.socket)

    assert shop.lychd("rollback")["outcome"] == "restored"

    assert python(engine, shop, 1, "import os; print(os.path.exists('written'))") == "False"


def test_pruning_keeps_what_a_rollback_needs_and_what_is_not_ours(shop, engine):
    for requirement in ("six", "six", "six"):
        shop.release({"requirements.txt": requirement})
        shop.promote()
    engine.api.tag(name(shop, 2), "localhost/mine")
    shop.configure("forge", engine=str(shop.root / "no.sock"))
    assert "No container engine answers" in shop.text("gc", "--keep", "1")
    assert not (shop.home / "crypt/generations/2").exists()
    shop.configure("forge", engine=engine.socket)

    assert name(shop, 1) in shop.lychd("gc", "--keep", "1")["images"]

    assert tags(engine, shop) == ["3", "4", "packages"]
    assert {BASE, "localhost/mine:latest"} <= set(engine.names())
    assert "building the image" not in shop.text("rollback")
