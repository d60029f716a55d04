"""With `listen`, no request is dropped: real servers under a steady load of writes."""

import itertools
import threading
import time
from contextlib import contextmanager

import pytest

from sites import ADD_COLOUR, commit, eventually
from systemds import HostedSite, booted

pytestmark = pytest.mark.slow

WEB = """\
import json, os, subprocess
import shop

def answer(name):
    if name == "slow":
        subprocess.run(["sh", "-c", ": >$LYCHD_DATA/began; sleep 2"], check=True)
    with shop.connect() as database, database:
        if name:
            database.execute("INSERT INTO items (name) VALUES (?)", (name,))
    return json.dumps({"version": shop.VERSION}).encode()

def wsgi(environ, start_response):
    said = answer(environ["wsgi.input"].read().decode())
    start_response("200 OK", [("Content-Length", str(len(said)))])
    return [said]

async def asgi(scope, receive, send):
    said = answer((await receive())["body"].decode())
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": said})
"""
SERVERS = {
    "uvicorn": "uvicorn --fd 3 --lifespan off --no-access-log web:asgi",
    "gunicorn": "gunicorn --workers 2 --backlog 4 web:wsgi",
}
# Releases that pass the rehearsal and fail live, as edits to web.py.
FAULTS = {
    "does not boot": ("import shop\n", "import shop\nassert not shop.LIVE\n"),
    "accepts and dies": (
        "def answer(name):\n",
        "def answer(name):\n    shop.LIVE and os._exit(1)\n",
    ),
}


@pytest.fixture(params=["child", "user", "system"])
def place(request, tmp_path):
    """A site, and what to call once it runs: nothing, or `host install`."""
    if request.param == "child":
        yield request.getfixturevalue("site"), lambda: None
        return
    with booted(tmp_path / "host", request.param) as systemd:
        yield (site := HostedSite(tmp_path, systemd)), site.install


def start(place, server):
    site, install = place
    commit(site.upstream, "Use a real server", {"web.py": WEB, "requirements.txt": server})
    site.start(body={"run": SERVERS[server], "listen": f"127.0.0.1:{site.port}"})
    install()
    return site


@contextmanager
def load(site, clients=12):
    """Each write is on a new connection and is not retried. All must succeed, and be kept."""
    written, failed, waits, done = [], [], [], threading.Event()

    def write(client):
        for name in (f"{client}-{number}" for number in itertools.count()):
            began = time.monotonic()
            try:
                site.post(name)
                written.append(name)
            except Exception as error:
                failed.append(repr(error))
            waits.append(time.monotonic() - began)
            if done.wait(0.03):
                return

    threads = [threading.Thread(target=write, args=[client]) for client in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    print(f"{len(written)} writes, {len(failed)} failed, the longest wait {max(waits):.2f} s")
    assert failed == []
    assert written and set(written) <= {name for (name,) in site.sql("SELECT name FROM items")}


@pytest.mark.parametrize("server", SERVERS)
def test_no_write_fails_in_a_promotion_or_a_rollback(place, server):
    site = start(place, server)
    site.release({"migrations/2.sql": ADD_COLOUR})
    site.candidate()

    with load(site):
        site.lychd("approve")
    assert site.get()["version"] == "2"
    with load(site):
        site.lychd("rollback")
    assert site.get()["version"] == "1"


@pytest.mark.parametrize("place", ["child", "user"], indirect=True)
@pytest.mark.parametrize(
    ("server", "fault"), [("uvicorn", "does not boot"), ("gunicorn", "accepts and dies")]
)
def test_no_write_that_waits_is_lost_to_a_generation_that_fails(place, server, fault):
    site = start(place, server)
    site.release({"migrations/2.sql": ADD_COLOUR, "web.py": FAULTS[fault]})
    site.configure("body", start_timeout=5)
    site.candidate()

    with load(site):
        site.lychd("approve", code=5)

    assert (site.get()["version"], site.columns()) == ("1", ["id", "name"])


@pytest.mark.parametrize("place", ["child", "user"], indirect=True)
def test_a_request_under_way_ends_well_and_down_frees_the_port(place):
    site, answers = start(place, "gunicorn"), []
    slow = threading.Thread(target=lambda: answers.append(site.post("slow")))
    slow.start()
    eventually((site.data / "began").exists)

    site.lychd("down")

    slow.join()
    assert answers == [{"version": "1"}]
    with pytest.raises(OSError, match="refused"):
        site.get()
    site.lychd("up")
    assert site.get()["version"] == "1"
