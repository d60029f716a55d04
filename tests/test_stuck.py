"""A damaged Save Point replaces nothing, and an undo that fails says where things stand."""

import pytest

from crashes import FORWARD, rig_on
from lychd_base.files import tree_digests
from sites import ONE_WAY

pytestmark = pytest.mark.slow


@pytest.fixture
def rig(tmp_path):
    with rig_on("sqlite", tmp_path) as made:
        made.start(ONE_WAY).site.candidate()
        yield made


def damage(rig):
    """The database stays sound, so that only its checksum can tell."""
    copy = rig.home.save_point(2).stores["shop.db"]
    copy.write_bytes(copy.read_bytes().replace(b"apple", b"ample"))


def test_a_rollback_refuses_a_damaged_save_point_while_the_body_serves(rig):
    site = rig.site
    site.lychd("approve")
    site.get("globals().update(MARK='same process')")
    damage(rig)

    for options in ([], ["--displace"]):
        assert "is damaged: its checksum differs" in site.text("rollback", *options, code=1)

    assert (rig.check(), site.get("MARK")) == ("new", "same process")


def test_an_undo_that_fails_keeps_everything_says_so_and_has_a_way_out(rig):
    site, saved = rig.site, rig.home.save_point(2).folder
    rig.arm(FORWARD[-1:], FORWARD[-1:])

    assert rig.run("approve", at_point=lambda *_: (site.post("pear"), damage(rig))) == 1

    said, before = rig.log.read_text(), tree_digests(rig.home.snapshots)
    for line in (
        "Cycle 2 failed, and so did undoing its `migrate` step",
        f"Why it was going back: The test failed it at {FORWARD[-1]}.",
        "The body is down.",
        "The code is generation 1, which the switch was going from.",
        f"The live data is in {site.data}/shop.db: shop.db is at revision 2.",
        f"The Save Point is in {saved}. The snapshot {saved} is damaged: its checksum differs.",
    ):
        assert line in said
    assert not site.lychd("status")["running"]
    for command in ("up", "gc", "evolve"):
        assert "The body is down." in site.text(command, code=1)
    assert tree_digests(rig.home.snapshots) == before

    site.lychd("rollback", "--keep-data", code=5)

    assert site.get()["version"] == "1"
    assert site.sql("SELECT name FROM items") == [("apple",), ("pear",)]
