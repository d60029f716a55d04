"""A home on a small file system of its own, which something else fills at each step."""

import ctypes
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import wraps

import pytest

from crashes import BACKWARD, FINISHING, FORWARD, PREPARING, SETTLING, rig_on
from lychd.reactor import processes
from sites import eventually

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="it mounts a tmpfs")
CLONE_NEWNS = 0x20000


def on_a_small_disk(test):
    """In a thread, whose mount namespace ends with it."""

    def apart(tmp_path, **arguments):
        assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
        (disk := tmp_path / "disk").mkdir()
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "small", disk], check=True)
        test(tmp_path, **arguments)

    @wraps(test)
    def wrapped(**arguments):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(apart, **arguments).result()

    return wrapped


def fill(rig, leave=0):
    with (rig.site.root / "disk/filler").open("ab", buffering=0) as file:
        with suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(file.name).free - leave)
        with suppress(OSError):
            while not leave:
                file.write(bytes(4096))


def free(rig):
    (rig.site.root / "disk/filler").unlink()


def run_filling(rig, point, stage, command, failing=()):
    print(point)
    rig.rewind(stage).arm([point], failing)
    with rig.writing():
        status = rig.run(command, at_point=lambda *_: fill(rig))
    assert not rig.unreached
    return status, rig.log.read_text()


@pytest.mark.parametrize(
    "when",
    [
        pytest.param("before", marks=pytest.mark.slow),
        # After a step, what fails is the journal's record of the next.
        pytest.param("after", marks=pytest.mark.exhaustive),
    ],
)
@on_a_small_disk
def test_a_disk_that_fills_at_any_step_leaves_all_old_or_all_new(tmp_path, when):
    """Git-on-my-level/codex-autorunner 1242"""

    def chosen(points):
        return [point for point in points if point.endswith(when)]

    with rig_on("sqlite", tmp_path, "disk/home") as rig:
        site = rig.start().stage().site

        for point in chosen(PREPARING):  # the release is not blamed, and the room comes back
            status, said = run_filling(rig, point, "offered", "evolve")
            assert (status, rig.latest.state) in [(1, "interrupted"), (3, "awaiting-consent")], said
            assert rig.check() == "old"
            free(rig)

        for point in chosen([*FORWARD, FINISHING[0]]):  # it ends with nobody's help
            status, said = run_filling(rig, point, "waiting", "approve")
            assert (status, rig.check()) in [(0, "new"), (5, "old")], said
            free(rig)

        for point in chosen(BACKWARD):
            status, said = run_filling(rig, point, "waiting", "approve", FORWARD[-1:])
            assert status == 5 or "The body is down.\nThe code is generation" in said, said
            free(rig)
            site.lychd("up")
            assert rig.check() == "old"

        for point in chosen(SETTLING[1:]):
            run_filling(rig, point, "waiting", "approve")
            free(rig)
            site.lychd("up")
            assert rig.check() == "new"


@pytest.mark.slow
@on_a_small_disk
def test_room_is_checked_first_and_a_journal_without_any_ends_nothing(tmp_path):
    with rig_on("sqlite", tmp_path, "disk/home") as rig:
        site = rig.start().site
        site.candidate()
        site.get("globals().update(MARK='same process')")
        fill(rig, leave=8 << 20)
        assert "MiB free; safe copies of the data need" in site.text("approve", code=1)
        assert (rig.latest.state, site.get("MARK")) == ("awaiting-consent", "same process")
        free(rig)

        rig.arm(["finish.after"])  # the reserve is spent, and the Reactor has yet to answer
        rig.run(
            "approve", at_point=lambda *_: fill(rig), until=lambda: "full" in rig.log.read_text()
        )
        reactors = site.reactors()
        processes.stop(rig.home, 0)
        eventually(lambda: processes.find(rig.home))  # it is restarted, with no room to say so
        free(rig)

        assert (rig.command.wait(), rig.check(), site.reactors()) == (0, "new", reactors)


@pytest.mark.slow
@on_a_small_disk
def test_a_migration_that_fills_the_disk_itself_is_undone(tmp_path):
    grow = "INSERT INTO big SELECT zeroblob(1e7) FROM items WHERE name = 'live only';"
    with rig_on("sqlite", tmp_path, "disk/home") as rig:
        site = rig.start(f"CREATE TABLE big (b); {grow * 40} SELECT 1\n-- down\n").site
        site.candidate()
        site.post("live only")

        assert "disk is full" in site.lychd("approve", code=5)["record"]["trace"]

        assert (rig.check(), len(site.sql("SELECT * FROM items"))) == ("old", 2)
        assert (site.data / "shop.db").stat().st_size < 1e6
