"""A rollback swaps in copies that it made while the body still served."""

import os

import pytest

from crashes import FORWARD, rig_on
from lychd_snapshots.snapshot import Snapshot
from sites import ADD_COLOUR
from test_snapshots import rows, write_and_crash
from test_sync_order import replay, traced

NAMES = "SELECT name FROM items"


def test_a_swap_leaves_no_log_of_the_replaced_database_and_keeps_a_link(tmp_path):
    stores, snapshot = {"db": tmp_path / "link.db"}, Snapshot(tmp_path / "snapshot")
    stores["db"].symlink_to(real := tmp_path / "real.db")
    write_and_crash(real, "saved")
    snapshot.take(stores)
    write_and_crash(real, "later")
    real.chmod(0o640)
    inode = snapshot.stores["db"].stat().st_ino

    snapshot.swap_in(stores)

    assert (real.stat().st_ino, real.stat().st_mode & 0o777) == (inode, 0o640)
    assert stores["db"].is_symlink() and rows(real) == ["saved"]


@pytest.fixture(scope="module")
def promoted(tmp_path_factory):
    """With a migration, and no write since."""
    with rig_on("sqlite", tmp_path_factory.mktemp("swapping")) as rig:
        rig.start(ADD_COLOUR).site.promote()
        rig.remember("promoted")
        yield rig


def roll_back(rig, point, then, failing=()):
    rig.rewind("promoted").arm([point], failing)
    status = rig.run("rollback", at_point=lambda _, reactor: then(reactor))
    assert not rig.unreached and not [*rig.home.snapshots.glob(".*")]
    return status, rig.check(), rig.latest.way_back


@pytest.mark.slow
def test_the_copy_from_before_the_stop_becomes_the_live_file(promoted):
    held, live = [], promoted.site.data / "shop.db"

    def hold(_):
        held.extend(path.open() for path in promoted.home.snapshots.glob(".*/saved/stores/*"))

    assert roll_back(promoted, "switch.check.do.after", hold) == (0, "old", "save-point")
    with held[0] as file:
        assert os.fstat(file.fileno()).st_ino == live.stat().st_ino
    promoted.home.save_point(2).verify({})


@pytest.mark.slow
def test_a_write_after_the_copies_were_made_is_kept(promoted):
    def write(_):
        promoted.site.post("late")

    assert roll_back(promoted, "switch.check.do.after", write) == (0, "old", "downgrade")
    assert promoted.site.sql(NAMES) == [("apple",), ("late",)]


@pytest.mark.slow
@pytest.mark.parametrize("point", ["switch.stop.do.after", "switch.migrate.do.after"])
def test_it_ends_whole_if_the_reactor_dies_or_the_old_code_fails(promoted, point):
    assert roll_back(promoted, point, lambda one: one.kill()) == (0, "old", "save-point")
    assert roll_back(promoted, point, lambda _: None, FORWARD[-1:]) == (5, "new", None)


@pytest.mark.slow
def test_the_journal_is_never_ahead_of_a_swap(promoted):
    site = promoted.rewind("promoted").site
    site.lychd("down")

    replay(site, traced(site, ["rollback"]), ["data", "snapshots", "crypt"])

    assert promoted.latest.way_back == "save-point"
