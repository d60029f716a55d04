"""Published daemons, from their source releases: adopt, patch, update, and go back."""

import base64
import json
import subprocess
import sys
import urllib.parse
from pathlib import Path

import pytest
from uv import find_uv_bin

from lychd.forge import python, source_releases
from lychd_base import files
from lychd_tomb import bubblewrap
from sites import change, commit, eventually, git, repository

pytestmark = pytest.mark.slow


def publish(site, name, version):
    """Make a source release the whole of upstream's next commit."""
    scratch = site.root / f"{name}-{version}"
    scratch.mkdir()
    archive = source_releases.download([], name, version, scratch)
    own = python.inspect(Path(sys.executable))
    release = source_releases.unpack(bubblewrap.run, own, archive, scratch / "x")
    for path in site.upstream.iterdir():
        if path.name != ".git":
            files.remove(path)
    for path in release.iterdir():
        if not path.name.endswith(".egg-info") and path.name != "PKG-INFO":
            path.rename(site.upstream / path.name)
    git(site.upstream, "add", "--all", "--force")
    git(site.upstream, "tag", version, commit(site.upstream, f"Release {version}"))


def install_by_hand(site, name, version, patch, *packages):
    files.remove(site.upstream)
    repository(site.upstream, {})
    publish(site, name, version)
    git(site.root, "clone", site.upstream, checkout := site.root / name)
    commit(checkout, "My patch", patch)
    for args in (
        ["venv", "-p", sys.executable],
        ["pip", "install", "-p", ".venv", "-e", ".", *packages],
    ):
        subprocess.run([find_uv_bin(), "-q", *args], cwd=checkout, check=True)
    return checkout


def serve_by_hand(site, checkout, command, work, env=None):
    argv = [checkout / ".venv/bin" / command[0], *command[1:]]
    with subprocess.Popen(argv, cwd=checkout, env=site.env | (env or {})) as old:
        try:
            eventually(site.request)
            work()
        finally:
            old.terminate()


def evolve_past_sandbox_failures(site):
    """As the notice tells an operator to: record what fails without the update too."""
    done = subprocess.run(site.argv("evolve", "--json"), capture_output=True, text=True)
    record = json.loads(done.stdout)["record"]
    assert not any(suite["broken"] for suite in record["suites"]), record["suites"]
    if record["state"] == "rejected":
        assert site.lychd("known-failures", "--new")["recorded"], record["reason"]
    return site.promote()


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def test_ihatemoney(site):
    route = '@main.route("/patched")\ndef patched():\n    return "patched"\n\n\n'
    anchor = '@main.route("/healthcheck"'
    patch = {"ihatemoney/web.py": (anchor, route + anchor)}
    checkout = install_by_hand(site, "ihatemoney", "6.1.5", patch, "waitress")
    settings = 'import os\nSQLALCHEMY_DATABASE_URI = os.environ["DATABASE_URL"]\n'
    change(checkout, {"live.cfg": settings + 'SECRET_KEY = "not for the Tomb"\n'})
    command = ["waitress-serve", f"--listen=127.0.0.1:{site.port}", "ihatemoney.wsgi:application"]

    def api(path, **form):
        data = urllib.parse.urlencode(form).encode() or None
        return json.loads(site.request(f"api/projects{path}", data, headers=basic("trip", "code")))

    def spend(what):
        api("/trip/bills", date="2024-01-02", what=what, payer=1, payed_for=1, amount=12)

    def begin_a_trip():
        api("", name="Trip", id="trip", password="code", contact_email="trip@example.com")
        api("/trip/members", name="payer")
        spend("fuel")

    def state():
        version = site.python("import importlib.metadata as m; print(m.version('ihatemoney'))")
        return version, site.request("patched"), sorted(bill["what"] for bill in api("/trip/bills"))

    serve_by_hand(site, checkout, command, begin_a_trip, {
        "IHATEMONEY_SETTINGS_FILE_PATH": str(checkout / "live.cfg"),
        "DATABASE_URL": f"sqlite:///{checkout}/budget.db",
    })  # fmt: skip
    (codex := site.root / "codex.toml").write_text(f'''
        [upstream]
        tags = "*"
        [body]
        run = "{" ".join(command)}"
        health = "{site.url}healthcheck"
        test = "env -u IHATEMONEY_SETTINGS_FILE_PATH pytest"
        probation = 1
        env.IHATEMONEY_SETTINGS_FILE_PATH = "$LYCHD_DATA/live.cfg"
        [phylactery]
        downgrade = "ihatemoney db downgrade -d ihatemoney/migrations {{revision}}"
        [tomb.files]
        "live.cfg" = """{settings}"""
    ''')
    site.lychd("init", "--adopt", checkout, "--codex", codex)
    site.lychd("up")
    assert state() == ("6.1.5", "patched", ["fuel"])

    publish(site, "ihatemoney", "7.0.1")
    record = evolve_past_sandbox_failures(site)
    assert record["suites"][0]["passed"] > 100
    assert any("bill.bill_type" in line for line in record["rehearsal"]["schema_changes"])
    spend("lunch")
    assert state() == ("7.0.1", "patched", ["fuel", "lunch"])

    publish(site, "ihatemoney", "7.2.1")
    record = evolve_past_sandbox_failures(site)
    assert "- budget.db: transaction.remote_addr" in record["rehearsal"]["schema_changes"]
    spend("hotel")
    assert state() == ("7.2.1", "patched", ["fuel", "hotel", "lunch"])

    assert site.lychd("rollback")["record"]["way_back"] == "downgrade"
    assert state() == ("7.0.1", "patched", ["fuel", "hotel", "lunch"])
    site.lychd("rollback")
    assert state() == ("6.1.5", "patched", ["fuel", "hotel", "lunch"])


def test_radicale(site):
    patch = {"radicale/web/internal_data/patched.txt": "patched"}
    patch |= {
        "radicale/app/options.py": (
            "httputils.DAV_HEADERS}",
            'httputils.DAV_HEADERS, "X-Mine": "1"}',
        )
    }
    checkout = install_by_hand(site, "radicale", "3.3.3", patch)
    command = ["radicale", "-C", "", "-H", f"127.0.0.1:{site.port}", "--auth-type=none"]
    command += ["--storage-filesystem-folder=collections"]
    login = basic("me", "x")

    def plan(name):
        event = f"BEGIN:VEVENT UID:{name} DTSTART:20240102T100000Z END:VEVENT"
        lines = f"BEGIN:VCALENDAR VERSION:2.0 {event} END:VCALENDAR"
        site.request(
            f"me/home/{name}.ics", "\r\n".join(lines.split()).encode(), headers=login, method="PUT"
        )

    def begin_a_calendar():
        site.request("me/home/", headers=login, method="MKCALENDAR")
        plan("dentist")

    def state():
        version = site.python("import radicale.app.options as o, radicale; print(radicale.VERSION)")
        events = [
            line for line in site.request("me/home/", headers=login).split() if "UID:" in line
        ]
        patched = "X-Mine" in (site.home / "crypt/current/src/radicale/app/options.py").read_text()
        return version, patched and site.request(".web/patched.txt"), sorted(events)

    serve_by_hand(site, checkout, command, begin_a_calendar)
    (codex := site.root / "codex.toml").write_text(f'''
        [body]
        run = "{" ".join(word or "''" for word in command)}"
        health = "{site.url}.web/"
        probation = 1
        [phylactery]
        also = ["collections"]
    ''')
    site.lychd("init", "--adopt", checkout, "--codex", codex)
    site.lychd("up")
    assert state() == ("3.3.3", "patched", ["UID:dentist"])

    publish(site, "radicale", "3.5.4")
    assert "core: NO TESTS" in site.text("evolve", code=3)
    site.lychd("approve")
    plan("party")
    assert state() == ("3.5.4", "patched", ["UID:dentist", "UID:party"])

    assert site.lychd("rollback")["record"]["way_back"] == "code"
    assert state() == ("3.3.3", "patched", ["UID:dentist", "UID:party"])
