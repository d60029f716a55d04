"""The resident Vessel, against a real upstream, body and notification server."""

import os
import signal
import socket
import subprocess
import time
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from gates import WAITING_TEST, starts_without, waiting_test
from lychd.serve import worker
from lychd_base import files
from residents import TOKEN, Inbox, Resident
from sites import DIES_LIVE, HOWDY, change, commit, eventually, git

pytestmark = pytest.mark.slow


@pytest.fixture
def inbox():
    with Inbox().open() as opened:
        yield opened


@pytest.fixture
def resident(shop, inbox):
    """Set up, and not yet started."""
    (shop.home / "phone").write_text(inbox.url + "\n")
    shop.configure("vessel", poll="1s", notify={"phone": {"file": "phone"}})
    shop.configure("consent", preauthorize=["docs"])
    made = Resident(shop)
    yield made
    made.close()


def states(site):
    return [
        s for (s,) in site.sql("SELECT state FROM cycles WHERE id > 1", site.home / "journal.db")
    ]


def docs(site, text):
    return commit(site.upstream, text, {"README.md": text})


def running_docs(site):
    return (site.home / "crypt/current/src/README.md").read_text()


def window(opens_in, closes_in):
    now = datetime.now(UTC)
    return "-".join(f"{now + timedelta(minutes=n):%H:%M}" for n in (opens_in, closes_in))


def test_it_promotes_what_is_preauthorized_and_parks_the_rest_once(shop, resident, inbox):
    resident.start()
    docs(shop, "Better docs")
    assert "Generation 2 is running" in inbox.wait("cycle 2 was promoted")
    assert running_docs(shop) == "Better docs"

    shop.release()
    assert "lychd approve 3" in inbox.wait("cycle 3 needs your consent")
    shop.release()
    (shop.home / "asks/cycle").touch()
    resident.polls()
    resident.stop()
    resident.start()
    resident.polls()
    assert states(shop) == ["promoted", "awaiting-consent"]

    assert shop.lychd("approve", 3)["outcome"] == "promoted"
    inbox.wait("cycle 4 needs your consent")
    shop.lychd("deny")
    resident.polls()
    assert shop.lychd("rollback")["outcome"] == "restored"
    inbox.wait("cycle 5 restored an earlier generation")
    resident.polls()
    resident.stop()
    assert inbox.titles == [
        "cycle 2 was promoted",
        "cycle 3 needs your consent",
        "cycle 3 was promoted",
        "cycle 4 needs your consent",
        "cycle 5 restored an earlier generation",
    ]
    assert TOKEN not in resident.log


def test_outside_the_window_it_waits_and_takes_nothing_that_was_withdrawn(shop, resident, inbox):
    shop.configure("vessel", window=window(120, 180), timezone="UTC")
    resident.start()
    docs(shop, "Withdrawn")
    eventually(lambda: states(shop) == ["awaiting-consent"], 180)
    resident.polls()
    assert "maintenance window" in shop.text("show")
    git(shop.upstream, "reset", "--hard", "HEAD~")
    eventually(lambda: states(shop) == ["stale"])
    assert "withdrawn" in shop.lychd("show")["reason"]

    docs(shop, "Kept")
    eventually(lambda: states(shop) == ["stale", "awaiting-consent"], 180)
    resident.polls()
    assert (shop.lychd("status")["generation"], inbox.titles) == (1, [])
    shop.configure("vessel", window=window(-60, 60))
    inbox.wait("cycle 4 was promoted")
    assert running_docs(shop) == "Kept"


def test_a_held_candidate_is_promoted_later_without_being_made_again(shop, resident, inbox):
    shop.lychd("down")
    docs(shop, "Held")
    resident.start()
    eventually(lambda: states(shop) == ["awaiting-consent"], 180)
    resident.polls()
    assert states(shop) == ["awaiting-consent"]
    shop.lychd("up")
    inbox.wait("cycle 2 was promoted")


def test_a_forged_date_does_not_age_a_release_and_a_busy_upstream_starves_none(
    shop, resident, inbox, monkeypatch
):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2001-01-01T00:00:00Z")
    shop.configure("vessel", min_age="8s")
    resident.start()
    pushed = {}
    while not states(shop):
        assert len(pushed) < 100
        moment = time.monotonic()
        pushed[docs(shop, f"Edit {len(pushed)}")] = moment
        time.sleep(0.5)
    began = time.monotonic()
    assert began - pushed[shop.lychd("show", 2)["repositories"]["core"]["target"]] >= 8
    inbox.wait("cycle 2 was promoted")


def test_rejection_and_rollback_are_told_once_though_delivery_fails(shop, resident, inbox):
    inbox.is_down = True
    commit(shop.local, "<b>@everyone</b> \x1b[2J", {"shop.py": HOWDY})
    commit(shop.upstream, "Greet otherwise", {"shop.py": ('"hello"', '"hi"')})
    resident.start()
    eventually(lambda: inbox.refused >= 2, 180)
    resident.process.kill()
    resident.process.wait()
    inbox.is_down = False
    good = (shop.home / "codex.toml").read_text()
    files.write(shop.home / "codex.toml", "[")  # it still knows whom to tell
    resident.start()
    told = inbox.wait("cycle 2 was rejected")
    files.write(shop.home / "codex.toml", good)
    assert "everyone" in told and "@everyone" not in told and "\x1b" not in told
    assert resident.log.count("could not be delivered") == 1

    git(shop.upstream, "reset", "--hard", "HEAD~")
    shop.release({"shop.py": DIES_LIVE})
    inbox.wait("cycle 3 needs your consent")
    shop.lychd("approve", code=5)
    assert "Generation 1 is running" in inbox.wait("cycle 3 was rolled back")
    resident.polls()
    assert len(inbox.titles) == len(set(inbox.titles)) == 4
    assert states(shop) == ["rejected", "rolled-back"]
    assert TOKEN not in resident.log + str(
        shop.sql("SELECT * FROM facts", shop.home / "journal.db")
    )


def test_a_wrong_codex_and_an_unreachable_upstream_are_reported_once(shop, resident, inbox):
    resident.start()
    resident.polls(1)
    good = (shop.home / "codex.toml").read_text()
    files.write(shop.home / "codex.toml", good.replace("poll =", "pol ="))
    assert "did you mean `poll`" in inbox.wait("the Codex is wrong")
    time.sleep(3)
    shop.call("serve", "--check")

    away = shop.upstream.rename(shop.root / "away")
    files.write(shop.home / "codex.toml", good)
    inbox.wait("upstream cannot be reached")
    time.sleep(4)
    away.rename(shop.upstream)
    docs(shop, "Back again")
    inbox.wait("cycle 2 was promoted")
    assert len(inbox.titles) == 3
    assert resident.log.count("unknown key") == resident.log.count("Could not fetch") == 1


def test_the_body_can_ask_in_its_turn_and_cannot_approve(shop, resident, inbox):
    shop.configure("vessel", ask_every="1h")
    ask, target = shop.home / "asks/cycle", shop.root / "precious"
    target.write_text("kept")
    change(shop.local, {"shop.py": HOWDY})
    resident.start()
    for make, remove in [
        (lambda: os.mkfifo(ask), ask.unlink),
        (ask.mkdir, ask.rmdir),
        (lambda: ask.symlink_to(target), ask.unlink),
    ]:
        make()
        resident.polls(1)
        remove()
    assert (states(shop), target.read_text()) == ([], "kept")
    assert "shop.py" in git(shop.local, "status", "--short")  # polls leave an edit uncommitted

    asking = "import os; open(os.environ['LYCHD_ASK'], 'w').write('approve')"
    shop.python(asking)
    assert "local changes" in inbox.wait("cycle 2 needs your consent")
    assert not ask.exists()
    assert shop.python(f"import os; print(os.path.exists({str(shop.home / 'phone')!r}))") == "False"
    shop.lychd("deny")
    change(shop.local, {"more.py": ""})
    shop.python(asking)
    resident.polls()
    assert states(shop) == ["denied"]


def test_it_leaves_during_a_switch_and_the_next_one_settles_it(shop, resident, inbox):
    shop.configure("body", start_timeout=600)
    shop.release({"shop.py": starts_without(gate := shop.root / "gate")})
    shop.promote()
    gate.touch()
    resident.start()
    docs(shop, "Slowly")
    eventually(lambda: shop.step() == ("switching", "start"), 180)
    began = time.monotonic()
    resident.stop()
    assert time.monotonic() - began < worker.PATIENCE  # so its round did not have to be killed
    shop.call("serve", "--check", code=1)
    resident.start()
    shop.call("serve", "--check")
    assert shop.step()[0] == "switching"
    gate.unlink()
    inbox.wait("cycle 3 was promoted")
    assert shop.sql("SELECT settled FROM cycles WHERE id = 3", shop.home / "journal.db") == [(1,)]
    assert (shop.local / "README.md").read_text() == "Slowly"
    assert inbox.titles == ["cycle 3 was promoted"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_cycle_that_is_cut_short_is_made_again(shop, resident, inbox, ending):
    commit(shop.upstream, "Test slowly", {"tests/test_waits.py": WAITING_TEST})
    resident.start()
    waiting_test(resident.process)
    helpers = psutil.Process(resident.process.pid).children(recursive=True)
    resident.process.send_signal(ending)
    assert resident.process.wait(15) == (0 if ending == signal.SIGTERM else -ending)
    eventually(lambda: not any(map(is_alive, helpers)))
    assert states(shop) == ["interrupted" if ending == signal.SIGTERM else "preparing"]
    resident.start()
    waiting = waiting_test(resident.process)
    assert states(shop) == ["interrupted", "preparing"]
    with subprocess.Popen(shop.argv("evolve", "--json"), stderr=subprocess.PIPE) as evolving:
        said = evolving.stderr.readline()
        waiting.kill()
        evolving.communicate()
    assert b"waiting for `lychd serve`" in said and evolving.returncode == 3
    inbox.wait("cycle 3 needs your consent")
    assert states(shop) == ["interrupted", "awaiting-consent"]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def idles(process):
    before = sum(process.cpu_times()[:4])  # its rounds included
    time.sleep(5)
    return sum(process.cpu_times()[:4]) - before < 0.03 and not process.children()


def test_there_is_one_and_it_answers_whoever_holds_the_lock_and_idles(shop, resident):
    shop.configure("vessel", poll="1h")
    assert "No resident Vessel" in shop.text("serve", "--check", code=1)
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        files.lock(shop.home / "run/vessel.lock", wait=False),
    ):
        systemd.bind(f"\0lychd-test-{os.getpid()}")
        systemd.settimeout(30)
        shop.env["NOTIFY_SOCKET"] = f"@lychd-test-{os.getpid()}"
        resident.start()
        del shop.env["NOTIFY_SOCKET"]
        assert systemd.recv(100) == b"READY=1"
        assert shop.lychd("serve", "--check") == {"serving": True}
    assert "already" in shop.text("serve", code=1)

    process = psutil.Process(resident.process.pid)
    process.suspend()
    assert "does not answer" in shop.text("serve", "--check", code=1)
    process.resume()
    eventually(lambda: idles(process), 120)  # once its first rounds are over
    assert process.memory_info().rss < 100 << 20

    shop.sql("UPDATE facts SET value = 7 WHERE name = 'notifications'", shop.home / "journal.db")
    shop.configure("vessel", poll="2h")  # which brings on a round
    eventually(lambda: "Traceback" in resident.log)
    eventually(lambda: shop.launch("serve", "--check").wait())
    assert "its work crashes" in shop.text("serve", "--check", code=1)
