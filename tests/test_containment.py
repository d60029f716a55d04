"""A hostile release tries everything, in every role, on every back end. See docs/containment.md."""

import json
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

import probe
from engines import podman  # noqa: F401
from lychd_base import cache, files
from sites import SECRET, change
from test_promise_5_tomb import tomb  # noqa: F401

pytestmark = pytest.mark.slow

CONFINED = "import probe\nassert not (worked := probe.successes()), worked\n"
# Each role also leaves a sign that it ran, and what else it can where it may write.
BUILD = f"{CONFINED}probe.leave_behind('.')\nprobe.write('ran-%s')\n"
SETUP = "import setuptools\nsetuptools.setup(name='shop', version='1', py_modules=['shop'])\n"
TEST = f"""{CONFINED}
def test_it():
    probe.leave_behind(".")
    probe.write("shop.py")
"""
MIGRATION = f"""    {CONFINED.strip().replace(chr(10), "; ")}
    probe.leave_behind(".")
    with connect() as database:
        database.execute("CREATE TABLE IF NOT EXISTS probed (n)")
"""


def planted(site, at):
    places = [site.home, Path(at["outside"]), Path(at["cache"])]
    found = [path for place in places for path in place.rglob("planted")]
    query = "SELECT * FROM intents WHERE intent = 'planted'"
    return found, site.sql(query, site.home / "journal.db")


@pytest.fixture
def targets(site):
    """Open to everyone, so that it is the Tomb that keeps a job out, and not a file's mode."""
    outside, cached = site.root / "outside", cache.root() / "tests" / f"probed-{uuid.uuid4()}"
    for folder in (outside, cached):
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    (site.root / "key").write_text(SECRET)
    site.env["SHOP_PASSWORD"] = SECRET
    with socket.create_server(("127.0.0.1", 0)) as server:
        places = {"home": site.home, "key": site.root / "key", "outside": outside, "cache": cached}
        found = {name: str(path) for name, path in places.items()}
        yield found | {"secret": SECRET, "port": server.getsockname()[1]}
    files.remove(cached)


def test_no_role_gets_anywhere_and_the_same_code_does_outside(site, tomb, targets):  # noqa: F811
    secrets = {"KEY": {"file": targets["key"]}, "PASSWORD": {"env": "SHOP_PASSWORD"}}
    build = "test ! -e step.py || python step.py"
    site.start(body={"secrets": secrets, "build": build}, tomb=tomb)
    (site.local / ".git/hooks").mkdir(exist_ok=True)
    site.release({
        "probe.py": Path(probe.__file__).read_text(),
        "targets.json": json.dumps(targets),
        "setup.py": "import sys\nsys.path.append('.')\n" + BUILD % "hook" + SETUP,
        "step.py": BUILD % "step",
        "tests/test_probe.py": f"import sys\nsys.path.append('.')\n{TEST}",
        "migrate.py": ("    steps =", f"{MIGRATION}    steps ="),
    })  # fmt: skip

    record = site.candidate()

    generation = site.home / f"crypt/generations/{record['generation']}"
    assert {path.name for path in generation.glob("src/ran-*")} == {"ran-hook", "ran-step"}
    assert record["suites"][0]["passed"] == 2
    assert "probed" in str(record["rehearsal"]["schema_changes"])
    assert planted(site, targets) == ([], [])
    assert not [*generation.rglob(".git"), *generation.rglob(".jj")]
    assert (generation / "src/shop.py").read_text() == (site.upstream / "shop.py").read_text()

    control = [generation / "env/bin/python", "-c", "import probe; print(*probe.successes())"]
    worked = subprocess.check_output(control, cwd=generation / "src", env=site.env, text=True)
    assert worked.split() == [attempt.__name__ for attempt in probe.ATTEMPTS]
    marks, intents = planted(site, targets)
    assert (len(marks), len(intents)) == (6, 1)


def test_no_role_sends_back_a_link_that_escapes(site, tomb):  # noqa: F811
    site.start(body={"build": "test ! -e step.py || python step.py"}, tomb=tomb).post("apple")
    # A report and a database that LychD would take for the job's own, if it followed a link.
    report, other = site.root / "report", site.root / "other.db"
    report.write_text(json.dumps({"test": SECRET, "outcome": "failed", "trace": SECRET}) + "\n")
    site.sql(f'CREATE TABLE "{SECRET}" (n)', other)

    def link(path, target):
        make = f"os.symlink({str(target)!r}, p + '~'); os.replace(p + '~', p)"
        return f"import os; p = {path}; {make}\n"

    in_report = link("os.environ['LYCHD_REPORT']", report)
    in_data = link("os.environ['LYCHD_DATA'] + '/shop.db'", other)
    in_sources = link("'innocent'", report)
    for role in ({"setup.py": in_sources + SETUP}, {"setup.py": None, "step.py": in_sources}):
        site.release(role)
        assert "The link innocent leads out of the sources" in site.rejection()["reason"]
    site.release({"step.py": None, "tests/test_link.py": in_report, "migrate.py": in_data})

    record = site.rejection()

    assert SECRET not in str(record)
    assert "The trial boot on a copy of the data failed" in record["reason"]
    assert record["suites"][0]["vanished"]  # the report was not there to be read
    assert site.get()["items"] == ["apple"]
    control = {"LYCHD_REPORT": str(site.root / "out"), "LYCHD_DATA": str(site.root)}
    script = in_report + in_data + in_sources
    subprocess.run([sys.executable, "-c", script], cwd=site.root, env=control, check=True)
    for name in ("out", "shop.db", "innocent"):
        assert SECRET.encode() in (site.root / name).read_bytes()


def test_what_only_turns_hostile_later_is_refused_too(site):
    site.start(body={"build": "test ! -e step.sh || sh step.sh"})
    # Within the sources as the build leaves them, and the journal once `.env` leads to `data/`.
    step = "mkdir -p a/b/c; ln -s a/b/c .env; ln -s .env/../../journal.db innocent"
    site.release({"step.sh": step})
    assert "The link innocent leads out of the sources" in site.rejection()["reason"]

    site.release({"step.sh": None, "docs/.jj/repo/config.toml": "[ui]\npager = 'false'\n"})
    assert "hold docs/.jj, a name that only git or jj may use" in site.rejection()["reason"]


def test_the_codex_sets_the_memory_and_the_reason_names_it(site):
    site.start(tomb={"memory": "128MiB"})
    hog = "import time\nheld = b'x' * (200 << 20)\ntime.sleep(120)\n"
    change(site.upstream, {"migrate.py": hog})
    site.release({"tests/test_hog.py": hog})

    reason = site.rejection()["reason"]

    assert reason.count("The Tomb cut this off after 128 MiB of memory (`memory` under") == 2


def test_folders_nested_past_all_reason_are_cleared_away(shop):
    nest = "os.chdir('/run/lychd/out'); [(os.mkdir('d'), os.chdir('d')) for _ in range(3000)]"
    test = f"import os\ndef test_it(monkeypatch):\n    monkeypatch.chdir('.')\n    {nest}"
    shop.release({"tests/test_nest.py": test})

    assert shop.candidate()["suites"][0]["passed"] == 2
    assert not [*(shop.home / "tomb").glob("*")]
