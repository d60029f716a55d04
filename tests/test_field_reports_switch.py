"""Faults in saving, switching and restoring that other updaters shipped, from public reports.

Git-on-my-level/codex-autorunner 1242, a disk that fills at any step, is in test_full_disk.py.
"""

import sqlite3
import threading
from contextlib import closing

import pytest

from clusters import DATABASES, site_on
from crashes import rig_on
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.survey import survey
from sites import ADD_COLOUR, DIES_LIVE, at_boot, change, commit, eventually
from systemds import HostedSite, booted
from test_snapshots import rows, write_and_crash

# Leaves a detached child that holds the port, and neither minds SIGTERM.
STUBBORN = at_boot(
    "import signal; signal.signal(15, signal.SIG_IGN); os.fork() and time.sleep(600); os.setsid()"
)


def test_a_snapshot_under_a_busy_writer_is_sound_and_has_every_earlier_commit(tmp_path):
    """markmhendrickson/neotoma 2075"""
    stores, committed, done = {"db": tmp_path / "a.db"}, [], threading.Event()

    def write():
        with closing(sqlite3.connect(stores["db"], isolation_level=None)) as database:
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
                "PRAGMA wal_autocheckpoint = 50; CREATE TABLE t (n UNIQUE, filling)"
            )
            while not done.is_set():
                database.execute("INSERT INTO t VALUES (?, randomblob(300))", [len(committed)])
                committed.append(len(committed))

    (writer := threading.Thread(target=write)).start()
    try:
        for number in range(5):
            least = len(committed) + 100
            eventually(lambda least=least: len(committed) > least)
            earlier, snapshot = set(committed), Snapshot(tmp_path / str(number))
            snapshot.take(stores)
            with closing(sqlite3.connect(snapshot.stores["db"])) as copy:
                assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert earlier <= set(rows(snapshot.stores["db"]))
    finally:
        done.set()
        writer.join()


def test_a_snapshot_holds_the_log_and_a_restore_does_not_replay_a_newer_one(tmp_path):
    """vavallee/bindery 2337"""
    stores, snapshot = {"db": tmp_path / "a ?#.db"}, Snapshot(tmp_path / "snapshot")
    write_and_crash(stores["db"], "before")
    snapshot.take(stores)
    write_and_crash(stores["db"], "after")

    snapshot.restore(stores)

    assert rows(stores["db"]) == ["before"]


@pytest.mark.slow
@pytest.mark.parametrize("database", DATABASES[1:])
def test_a_restore_takes_away_a_new_table_with_a_foreign_key(database, tmp_path):
    """Chocobozzz/PeerTube 886"""
    for site in site_on(database, tmp_path):
        site.start(body={"test": ""}).post("apple")
        server = {"shop": site.cluster.server()}
        old = survey(server)
        tags = "CREATE TABLE tags AS SELECT id FROM items; ALTER TABLE tags ADD FOREIGN KEY (id)"
        site.release(
            {"migrations/2.sql": f"{tags} REFERENCES items\n-- down\n", "shop.py": DIES_LIVE}
        )
        assert any(
            "FOREIGN KEY" in line for line in site.candidate()["rehearsal"]["schema_changes"]
        )

        assert site.lychd("approve", code=5)["record"]["way_back"] == "save-point"

        assert (survey(server), site.get()["items"]) == (old, ["apple"])


@pytest.mark.slow
def test_a_data_folder_that_is_a_link_gets_its_contents_back_and_stays_one(shop):
    """nanocoai/nanoclaw 3684"""
    shop.lychd("down")
    shop.data.symlink_to(real := shop.data.rename(shop.root / "another disk"))
    shop.lychd("up")
    shop.release(
        {"migrations/2.sql": "UPDATE items SET name = 'x'\n-- down\n", "shop.py": DIES_LIVE}
    )
    shop.candidate()

    assert shop.lychd("approve", code=5)["record"]["way_back"] == "save-point"

    assert (shop.data.readlink(), shop.get()["items"]) == (real, ["apple"])
    assert shop.sql("SELECT name FROM items", real / "shop.db") == [("apple",)]


@pytest.mark.slow
def test_a_migration_has_a_budget_of_its_own_and_code_and_schema_go_back_together(site):
    """compozy/compozy 559"""
    slowly = "python migrate.py && sleep 0$(cat delay.txt)"
    site.start(
        body={"start_timeout": 4, "test": "", "persist": [".env", "delay.txt"]},
        phylactery={"migrate": slowly},
    ).post("apple")
    (site.data / "delay.txt").write_text("5")  # the Tomb gets an empty one
    site.release({"migrations/2.sql": ADD_COLOUR})
    assert site.promote()["downtime"] > 5

    (site.data / "delay.txt").write_text("600")
    site.configure("phylactery", timeout=8)
    site.release({"migrations/3.sql": ADD_COLOUR.replace("colour", "size")})
    site.candidate()

    assert "did not finish within 8 s" in site.lychd("approve", code=5)["record"]["reason"]
    assert (site.get()["version"], site.columns()) == ("2", ["id", "name", "colour"])


@pytest.mark.slow
def test_a_daemon_that_asks_for_its_update_can_lose_its_whole_cgroup(tmp_path):
    """NousResearch/hermes-agent 107427"""
    with booted(tmp_path / "host", "user") as systemd:
        site = HostedSite(tmp_path, systemd).start(
            body={"probation": 2}, consent={"preauthorize": ["docs"]}, vessel={"poll": "1d"}
        )
        site.install(serving=True)
        first = systemd.show(body := site.unit("run-body.service"), "InvocationID")
        change(site.local, {"README.md": "Better docs"})

        site.get("Path(os.environ['LYCHD_ASK']).touch()")

        eventually(
            lambda: site.step() == ("switching", "probation") or site.step()[0] == "promoted", 300
        )
        site.stop_serving()  # and the Vessel's cgroup, too
        eventually(lambda: site.step()[0] == "promoted")
        assert systemd.show(body, "InvocationID") != first
        assert site.get("open('README.md').read()") == "Better docs"
        assert site.lychd("evolve")["outcome"] == "up-to-date"  # which takes the lock


@pytest.mark.slow
def test_a_restart_whose_command_is_killed_is_judged_by_what_comes_up(tmp_path):
    """pingdotgg/t3code 5095"""
    with rig_on("sqlite", tmp_path) as rig:
        rig.start().site.candidate()
        rig.arm(["switch.start.do.before"])

        assert rig.run("approve", at_point=lambda *_: rig.kill("command")) < 0

        eventually(lambda: rig.latest.state == "promoted")
        assert (rig.site.lychd("approve")["outcome"], rig.check()) == ("promoted", "new")


@pytest.mark.slow
def test_an_old_process_that_will_not_stop_sees_no_migration_and_answers_for_nobody(site):
    """eltmon/overdeck 3293"""
    commit(site.upstream, "Be stubborn", {"shop.py": STUBBORN})
    alone = f"python -c 'import socket; socket.create_server((\"127.0.0.1\", {site.port}))'"
    site.start(body={"stop_timeout": 0.3}, phylactery={"migrate": f"{alone} && python migrate.py"})
    edits = [STUBBORN[::-1], at_boot("LIVE and time.sleep(600)")]
    site.release({"shop.py": edits, "migrations/2.sql": ADD_COLOUR})
    site.configure("body", start_timeout=3)
    site.candidate()

    result = site.lychd("approve", code=5)

    assert "not healthy within 3 s" in result["record"]["reason"]  # so the migration had the port
    assert site.get()["version"] == "1"


@pytest.mark.slow
def test_a_slow_boot_passes_and_one_that_answers_once_does_not(site):
    """openclaw/openclaw 139082"""
    site.start(body={"probation": 1.5})
    site.release({"shop.py": at_boot("time.sleep(2 * LIVE)")})
    site.promote()
    answer = "self.wfile.write(json.dumps(answer).encode())"
    site.release({"shop.py": (answer, f"{answer}; LIVE and (time.sleep(0.3), os._exit(1))")})
    site.candidate()

    result = site.lychd("approve", code=5)

    assert result["record"]["reason"].startswith("Generation 3 failed its probation")
    assert site.get()["version"] == "2"
