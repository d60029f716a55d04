"""Bodies as they really come."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

import projects
from indexes import Index
from sites import ADD_COLOUR, DIES_LIVE, at_boot, change, commit, eventually, repository

pytestmark = pytest.mark.slow

PYPROJECT = """
[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = ["apple"]
optional-dependencies = { fast = ["berry"], slow = ["date"] }

[dependency-groups]
server = ["cherry"]
dev = ["elder", "pytest"]
"""
FRUIT = ("apple", "berry", "cherry", "date", "elder")


@pytest.fixture
def index(site):
    with Index(site.root / "index") as made:
        for name in (*FRUIT, "pytest"):
            made.wheel(name, "1")
        yield made


def start(site, index, **body):
    site.start(body={"test": "python -c 'import apple'", **body}, forge={"indexes": [index.url]})


def installed(site):
    listing = "from importlib.metadata import distributions as d; "
    return site.python(listing + "print(*sorted(p.name + p.version for p in d()))")


def test_a_uv_lock_is_installed_exactly_with_its_extras_and_groups(site, index):
    change(site.upstream, {"pyproject.toml": PYPROJECT})
    lock = [
        find_uv_bin(),
        "lock",
        "-q",
        "--no-config",
        "-p",
        sys.executable,
        "--default-index",
        index.url,
    ]
    subprocess.run(lock, cwd=site.upstream, check=True)
    commit(site.upstream, "Lock")
    for name in FRUIT:
        index.wheel(name, "2")

    start(site, index, extras=["fast"], groups=["server"], test="python -c 'import elder'")

    assert installed(site) == "apple1 berry1 cherry1"
    assert "--hash=sha256:" in (site.home / "crypt/current/requirements.lock").read_text()
    subprocess.run([*lock, "--upgrade-package", "berry"], cwd=site.upstream, check=True)
    site.release()
    assert site.promote()["dependencies"] == ["berry 1 -> 2"]

    change(site.local, {"pyproject.toml": ('["apple"]', '["apple", "fig"]')})
    index.wheel("fig", "1")
    assert site.promote()["dependencies"] == ["fig (absent) -> 1"]
    site.lychd("rollback", 1)
    assert installed(site) == "apple1 berry1 cherry1"


def test_pins_stay_as_they_are_until_a_requirement_moves_them(site, index):
    listing = "\ufeffapple  # fruit\r\n\r\n-r more.txt\r\ndate ; python_version < '3'\r\n"
    commit(site.upstream, "Depend", {"requirements.txt": listing, "more.txt": "berry\n"})
    start(site, index)
    for name in FRUIT:
        index.wheel(name, "2")

    site.release({"more.txt": "berry>=2\ncherry\n"})

    assert site.promote()["dependencies"] == ["berry 1 -> 2", "cherry (absent) -> 2"]
    assert installed(site) == "apple1 berry2 cherry2"


def test_a_package_that_does_not_match_its_locked_hash_is_refused(site, index):
    commit(site.upstream, "Depend", {"requirements.txt": f"apple==1 \\\n --hash=sha256:{'0' * 64}"})
    codex = site.codex(forge={"indexes": [index.url]})

    assert "hash" in site.text("init", site.upstream, "--codex", codex, code=1).lower()


def test_a_build_step_runs_and_tests_get_their_service(site):
    test = (
        "import time, urllib.request\ndef test_service():\n    for _ in range(200):\n"
        "        try:\n            return urllib.request.urlopen('http://localhost:8000/built').close()\n"
        "        except OSError:\n            time.sleep(0.05)\n    assert False\n"
    )
    site.start(body={"build": "echo yes > built", "test_services": ["python -m http.server 8000"]})
    site.release({"tests/test_service.py": test})

    assert site.promote()["suites"][0]["passed"] == 2
    assert site.get("open('built').read()") == "yes\n"


def test_state_in_files_is_saved_and_restored_through_a_link(site):
    files = {"run": "python -m http.server --directory state $PORT", "test": ""}
    real = site.root / "another disk"
    change(real, {"old.txt": "mine"})
    state = {"url": None, "downgrade": None, "migrate": "sh migrate.sh", "also": ["state"]}
    site.lychd("init", site.upstream, "--codex", site.codex(body=files, phylactery=state))
    (site.data / "state").symlink_to(real)
    site.lychd("up")
    site.release({"migrate.sh": "cat state/old.txt > state/new.txt; rm state/old.txt"})

    text = site.text("evolve", code=3)
    assert "core: NO TESTS" in text and "contents changed: state/new.txt, state/old.txt" in text
    site.lychd("approve")
    assert site.request("new.txt") == "mine"

    assert site.lychd("rollback")["record"]["way_back"] == "save-point"
    assert (site.data / "state").is_symlink()
    assert [path.name for path in real.iterdir()] == ["old.txt"]


def test_a_database_outside_the_home_is_rehearsed_on_a_copy(site):
    database = site.root / "var/shop.db"
    database.parent.mkdir()
    site.start(phylactery={"url": f"sqlite:///{database}"}).post("apple")
    site.release({"migrations/2.sql": ADD_COLOUR, "shop.py": DIES_LIVE})

    assert site.candidate()["rehearsal"]["reversible"]
    assert site.sql("PRAGMA user_version", database) == [(1,)]
    site.lychd("approve", code=5)
    assert site.sql("SELECT * FROM items", database) == [(1, "apple")]


def test_a_persisted_file_that_the_body_replaces_by_renaming_is_carried_on(site):
    site.start(body={"persist": [".env", "count.json"]})
    site.get("[Path('new').write_text('7'), os.replace('new', 'count.json')]")
    site.release()

    site.promote()

    assert site.get("open('count.json').read()") == (site.data / "count.json").read_text() == "7"


def test_a_row_that_every_boot_writes_is_no_migration(site):
    stamp = "connect().thing.executescript('INSERT INTO items (name) VALUES (random())')"
    commit(
        site.upstream,
        "Log each boot",
        {"shop.py": at_boot(stamp.replace("random()", "hex(random())"))},
    )
    site.start().release()

    assert "it migrates the data" not in site.candidate()["needs_consent"]


def test_a_body_can_be_handed_its_socket(site):
    bind = 'ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()'
    inherit = (
        "assert os.environ['LISTEN_PID'] == str(os.getpid()); "
        "server = ThreadingHTTPServer(('', 0), Handler, False); "
        "server.socket = __import__('socket').socket(fileno=3); server.serve_forever()"
    )
    commit(site.upstream, "Inherit the socket", {"shop.py": (bind, inherit)})
    site.start(body={"listen": f"127.0.0.1:{site.port}"}).release()

    assert site.promote()["rehearsal"]["booted"]
    assert eventually(site.get)["version"] == "2"


def test_a_poetry_project_gets_its_locked_versions(site, index):
    project = "[tool.poetry]\npackage-mode = false\ndependencies = { apple = '>=1' }\n"
    project += "group.dev.dependencies = { elder = '^1' }\n"
    lock = "".join(f"[[package]]\nname = '{name}'\nversion = '1'\n" for name in ("apple", "elder"))
    commit(site.upstream, "Use Poetry", {"pyproject.toml": project, "poetry.lock": lock})
    index.wheel("apple", "2")
    start(site, index, test="python -c 'import elder'")
    assert installed(site) == "apple1"

    site.release({"poetry.lock": ("'1'", "'2'")})

    assert site.candidate()["dependencies"] == ["apple 1 -> 2"]


def test_a_requirement_at_a_git_url_is_met_by_an_extension(site, index):
    files = {"pyproject.toml": "[project]\nname = 'fig'\nversion = '1'", "fig.py": "RIPE = True"}
    url = repository(site.root / "fig", files).as_uri()
    commit(site.upstream, "Depend", {"requirements.txt": f"git+{url}#egg=fig"})
    tables = {"forge": {"indexes": [index.url]}}

    assert "[extensions.fig]" in site.text(
        "init", site.upstream, "--codex", site.codex(**tables), code=1
    )

    site.start(**tables, extensions={"fig": {"url": url}})
    assert site.python("import fig; print(fig.RIPE)") == "True"
    assert site.lychd("evolve")["outcome"] == "up-to-date"


@pytest.mark.slow
def test_a_source_release_is_built_again_only_as_the_lock_names_it(site, index):
    index.source("fig", "1", {"fig.py": "SORT = 'green'"})
    project = projects.PROJECT.replace('"apple", "berry", "cherry"', '"fig"')
    shop = projects.begin(site, index, {"pyproject.toml": project})

    def publish(sort):
        (index.folder / "fig/index.html").unlink()
        index.source("fig", "1", {"fig.py": f"SORT = {sort!r}"})

    publish("black")
    (shop.upstream / "uv.lock").unlink()
    projects.lock(shop.upstream, index)
    shop.release()
    publish("rotten")
    assert "fig 1 is not the one that is locked" in shop.rejection()["reason"]

    publish("black")
    (shop.upstream / "uv.lock").unlink()
    projects.lock(shop.upstream, index)
    shop.release()
    shop.promote()
    assert shop.call("run", "--", "python", "-c", "import fig; print(fig.SORT)").stdout == "black\n"
