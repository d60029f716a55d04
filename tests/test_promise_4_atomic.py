"""Old or new, never a mix."""

import signal

import pytest

from clusters import DATABASES, site_on
from gates import starts_without, stops_without
from sites import ADD_COLOUR, DIES_LIVE, at_boot, commit, eventually

# Commits its first half, then takes its time: running it twice would fail.
SLOW_MIGRATION = ADD_COLOUR.replace(
    "\n",
    "; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3e6)"
    " SELECT max(i) FROM n\n",
    1,
)


@pytest.fixture(params=DATABASES)
def site(request, tmp_path):
    yield from site_on(request.param, tmp_path)


@pytest.mark.slow
def test_the_switch_goes_on_when_the_command_and_the_reactor_are_killed(site):
    site.start(body={"probation": 3})
    site.release({"migrations/2.sql": ADD_COLOUR})
    site.candidate()
    approving = site.launch("approve")
    eventually(lambda: site.step() == ("switching", "probation"))

    approving.kill()
    site.reactors()[-1].kill()
    approving.wait()

    eventually(lambda: site.step()[0] == "promoted")  # with no command's help
    assert site.get()["version"] == "2"
    site.lychd("status")
    assert 'VERSION = "2"' in (site.local / "shop.py").read_text()


@pytest.mark.parametrize(
    ("step", "fails"),
    [
        ("migrate", False),
        pytest.param("stop", False, marks=pytest.mark.slow),
        pytest.param("start", False, marks=pytest.mark.slow),
        pytest.param("probation", False, marks=pytest.mark.slow),
        pytest.param("migrate", True, marks=pytest.mark.slow),
        pytest.param("start", True, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_up_finishes_a_switch_after_every_process_was_killed(site, step, fails):
    commit(site.upstream, "Stop slowly", {"shop.py": stops_without(site.root / "stop")})
    site.start(body={"probation": 3 if step == "probation" else 0.1})
    edits = [*[DIES_LIVE] * fails, starts_without(site.root / "start")]
    needs = f"{site.driver}\nsix"
    site.release({"migrations/2.sql": SLOW_MIGRATION, "shop.py": edits, "requirements.txt": needs})
    site.candidate()

    with site.writer() as acknowledged:
        eventually(lambda: acknowledged)
        (gate := site.root / ("start" if step == "migrate" else step)).touch()
        approving = site.launch("approve")
        eventually(lambda: site.step() == ("switching", step))
        if step == "migrate":
            eventually(lambda: "colour" in site.columns())
        approving.send_signal(signal.SIGKILL)
        site.close()
        approving.wait()
        assert site.step()[0] == "switching"
        gate.unlink()
        site.lychd("up")

    found = site.get("[VERSION, bool(__import__('importlib.util').util.find_spec('six'))]")
    wholly = (["1", False], ["id", "name"]) if fails else (["2", True], ["id", "name", "colour"])
    assert (found, site.columns()) == wholly
    assert f'VERSION = "{found[0]}"' in (site.local / "shop.py").read_text()
    assert acknowledged and set(acknowledged) <= set(site.get()["items"])


def test_a_release_that_was_rolled_back_is_tried_again_only_on_retry(shop):
    shop.release({"shop.py": DIES_LIVE})
    shop.candidate()
    result = shop.lychd("approve", code=5)
    assert result["notice"].startswith("I cannot evolve.")
    assert "the real settings are wrong" in result["record"]["trace"]

    commit(shop.local, "Something else", {"other.py": ""})
    skipped = shop.lychd("evolve", code=4)
    assert (skipped["outcome"], skipped["cycle"]) == ("skipped", result["cycle"])

    (shop.data / ".env").write_text("")
    shop.promote("--retry")
    assert shop.get()["version"] == "2"


@pytest.mark.slow
def test_a_rollback_whose_generation_no_longer_starts_is_undone(site):
    commit(site.upstream, "Mind a file", {"shop.py": at_boot("assert not os.path.exists('up/no')")})
    site.start(body={"persist": [".env", "up"]})
    site.release({"shop.py": ("'up/no'", "'up/never'"), "migrations/2.sql": ADD_COLOUR})
    site.promote()
    site.sql("INSERT INTO items (name, colour) VALUES ('pear', 'green')")
    (site.data / "up/no").touch()

    assert site.lychd("rollback", code=5)["generation"] == 2

    assert site.get()["version"] == "2"
    assert site.sql("SELECT name, colour FROM items") == [("pear", "green")]


@pytest.mark.slow
def test_a_rollback_does_not_go_further_than_a_failed_switch_already_went(shop):
    shop.release()
    shop.promote()
    shop.release({"shop.py": [DIES_LIVE, starts_without(gate := shop.root / "gate")]})
    shop.candidate()
    gate.touch()
    approving = shop.launch("approve")
    eventually(lambda: shop.step() == ("switching", "start"))
    approving.kill()
    approving.wait()
    gate.unlink()

    assert shop.lychd("rollback", code=5)["generation"] == 2


@pytest.mark.slow
def test_the_service_does_not_wait_for_local_nor_return_to_undone_settings(shop):
    shop.configure("body", env={"PORT": shop.port, "MODE": "bad"})
    shop.release()
    shop.candidate()
    (shop.local / ".git/rebase-merge").mkdir()
    assert "Local has not caught up yet" in shop.lychd("approve")["notice"]
    shop.lychd("down")
    shop.lychd("up")
    (shop.local / ".git/rebase-merge").rmdir()
    shop.lychd("rollback")
    shop.lychd("down")

    assert "earlier settings" in shop.text("up")
    assert shop.get("os.environ.get('MODE')") is None


def test_after_a_failed_undo_nothing_starts_until_the_undo_is_finished(shop):
    slow_death = [DIES_LIVE, at_boot("time.sleep(3 * LIVE)")]
    shop.release({"migrations/2.sql": ADD_COLOUR, "shop.py": slow_death})
    save_point = shop.home / f"snapshots/save-point-{shop.candidate()['id']}"
    approving = shop.launch("approve")
    eventually(lambda: shop.step() == ("switching", "start"))
    save_point.rename(shop.root / "mislaid")

    shop.call("up", code=1)  # it queued behind the switch

    assert (approving.wait(), shop.step()) == (1, ("stuck", "migrate"))
    assert "missing or damaged" in shop.text("up", code=1)
    (shop.root / "mislaid").rename(save_point)
    shop.lychd("up")
    assert shop.get() == {"version": "1", "greeting": "hello", "items": ["apple"]}
    assert shop.columns() == ["id", "name"]
