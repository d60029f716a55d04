"""SIGKILL before and after every step and every undo. docs/crashes.md has the method."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from itertools import product

import pytest

from crashes import BACKWARD, FINISHING, FORWARD, PREPARING, SETTLING, UNPREPARING, rig_on
from lychd.reactor.switch import MOST_DEATHS
from random_kills import kill_at_random
from sites import ONE_WAY, commit, eventually, git

SQLITE, CLONES, DUMPS = ["sqlite"], ["postgresql"], ["postgresql-dump"]
UPDATES, ROLLBACKS = ["update", "failed update"], ["rollback", "failed rollback"]
LAST = FORWARD[-1]  # a failure here has every undo run
# Where it begins, the command, where it fails, the points on its way, its status, how it ends.
STORIES = {
    "update": ("waiting", "approve", [], FORWARD, 0, "new"),
    "failed update": ("waiting", "approve", [LAST], BACKWARD, 5, "old"),
    "rollback": ("promoted", "rollback", [], FORWARD, 0, "old"),
    "failed rollback": ("promoted", "rollback", [LAST], BACKWARD, 5, "new"),
}


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    with ExitStack() as stack:

        @cache
        def on(database):
            made = stack.enter_context(rig_on(database, tmp_path_factory.mktemp(database)))
            return made.start().stage()

        yield on


@pytest.fixture
def rig(request, rigs):
    yield (made := rigs(request.param))
    made.close()


def cases(names, slow, exhaustive):
    marked = [pytest.param(*row, marks=pytest.mark.exhaustive) for row in exhaustive]
    rows = [*(pytest.param(*row, marks=pytest.mark.slow) for row in slow), *marked]
    return pytest.mark.parametrize(["rig", *names], rows, indirect=["rig"])


def crash(rig, victim, first, again=("up",), *, ends=(0,)):
    """Kill at each armed point, and go on as an operator would. Returns the first status."""
    kills = []

    def kill(point, process):
        kills.append(point)
        if victim == "command":
            rig.await_lock()
        if victim == "reactor":
            process.kill()
        else:
            rig.kill(victim)

    with rig.writing():
        status = first_status = rig.run(*first, at_point=kill)
        while status not in ends:
            assert status == -signal.SIGKILL or "keeps failing" in rig.log.read_text(), (
                rig.log.read_text()
            )
            before, status = len(kills), rig.run(*again, at_point=kill)
            assert status in ends or len(kills) > before, rig.log.read_text()
    print(f"killed at {len(kills)} points")
    assert not rig.unreached
    return first_status


@cases(
    ["story", "victim"],
    [
        *product(SQLITE, STORIES, ["everything", "reactor"]),
        ("sqlite", "update", "command"),
        *product(CLONES, UPDATES, ["everything"]),
    ],
    [
        *product(DUMPS, UPDATES, ["everything"]),
        *product(SQLITE, ["failed update", *ROLLBACKS], ["command"]),
        *product(CLONES, UPDATES, ["reactor", "command"]),
        *product(CLONES + DUMPS, ROLLBACKS, ["everything"]),
    ],
)
def test_a_switch_ends_whole_though_killed_at_every_point_in_turn(rig, story, victim):
    stage, command, failing, points, status, side = STORIES[story]
    rig.rewind(stage).arm([*points, *FINISHING, *(SETTLING * (victim != "reactor"))], failing)

    crash(rig, victim, [command], ends=(0, status))

    assert rig.check() == side


def single_kills(rig, story, victim, points):
    stage, command, failing, _, status, side = STORIES[story]
    for point in points:
        print(point)
        rig.rewind(stage).arm([point], failing)
        first_status = crash(rig, victim, [command], ends=(0, status))
        assert victim != "reactor" or first_status == status  # with nobody's help
        assert rig.check() == side


@cases(
    ["story"],
    [("sqlite", "failed update")],
    [*product(SQLITE, ["update", *ROLLBACKS]), ("postgresql", "failed update")],
)
def test_a_switch_ends_whole_after_one_kill_of_the_reactor_at_any_point(rig, story):
    single_kills(rig, story, "reactor", [*STORIES[story][3], *FINISHING])


@cases(["story"], [], [("sqlite", "update"), ("sqlite", "rollback")])
def test_a_switch_ends_whole_after_one_kill_of_the_command_around_it(rig, story):
    single_kills(rig, story, "command", SETTLING)


@cases(
    ["story"],
    [("sqlite", "failed update")],
    [("sqlite", "rollback"), ("postgresql", "failed update")],
)
def test_a_switch_ends_whole_though_killed_after_every_write_within_its_steps(rig, story):
    stage, command, failing, _, status, side = STORIES[story]
    rig.rewind(stage).arm([], failing)
    (rig.faults / "within").mkdir()
    rig.site.close()  # the next Reactor sees that folder
    rig.site.lychd("up")

    crash(rig, "everything", [command], ends=(0, status))

    assert len(os.listdir(rig.faults / "within")) > 10
    assert rig.check() == side


@cases([], [SQLITE], [CLONES])
def test_evolve_leaves_the_service_alone_though_killed_at_every_point_in_turn(rig):
    rig.rewind("offered").arm([*PREPARING, *UNPREPARING])
    rig.site.get("globals().update(MARK='same process')")
    generations = len(rig.home.generations())

    crash(rig, "command", ["evolve"], ["evolve"], ends=[3])

    assert (rig.check(), rig.site.get("MARK")) == ("old", "same process")
    assert len(rig.home.generations()) == generations + 1
    assert os.listdir(rig.home.snapshots) == ["save-point-1"]
    rig.site.lychd("approve")
    assert rig.check() == "new"


@cases([], [SQLITE], [CLONES])
def test_the_vessel_promotes_though_killed_at_every_point_in_turn(rig, rigs):
    rigs.cache_clear()  # its `gc` takes generations that the other tests would rewind to
    site, kills = rig.rewind("offered").site, []
    git(site.upstream, "checkout", "-qB", "docs", "main~")
    commit(site.upstream, "Only the docs", {"README.md": "new"})
    git(site.upstream, "checkout", "-q", "main")
    site.configure("upstream", branch="docs")
    site.configure("consent", preauthorize=["docs"])
    site.promote("--to", "current")  # Local's change to code needs the Magus
    rig.arm([*PREPARING, *UNPREPARING, *FORWARD, *FINISHING, *SETTLING])

    def kill(point, process):
        rig.await_lock()
        kills.append(point)
        rig.kill("command")  # its round dies with it

    def is_over():
        return not rig.unreached and rig.latest.settled and not os.listdir(rig.faults / "held")

    with rig.writing():
        while status := rig.run("serve", at_point=kill, until=is_over):
            assert status == -signal.SIGKILL, rig.log.read_text()
    rig.command.terminate()
    rig.command.wait()

    print(f"killed at {len(kills)} points")
    assert (rig.check(), rig.latest.consent[:6]) == ("new", "codex:")


@cases([], [SQLITE], [])
def test_a_step_that_keeps_killing_the_reactor_is_given_up(rig):
    point, deaths = "switch.migrate.do.after", []
    rig.rewind("waiting").arm([point])

    def kill(_, process):
        deaths.append(process.kill())
        eventually(lambda: not process.is_running())
        (rig.faults / "armed" / point).touch()

    with rig.writing():
        assert rig.run("approve", at_point=kill) == 5

    assert (len(deaths), rig.check()) == (MOST_DEATHS, "old")
    assert rig.latest.reason == f"The Reactor died {MOST_DEATHS} times in the `migrate` step."


@cases([], [SQLITE], [])
def test_local_settles_after_a_jj_that_was_killed_before_it_had_written_the_files(rig):
    site = rig.rewind("waiting").site
    rig.arm(["settle.before"])
    rig.run("approve", at_point=lambda *_: rig.kill("command"))
    local, repo = rig.home.local("core"), rig.latest.repositories["core"]
    with local.receiving(repo.target, [repo.base, repo.frozen, repo.tip]):
        local.any("@")
        local.jj("rebase", "--ignore-working-copy", "-s", "@", "-o", repo.tip)

    site.lychd("up")

    assert rig.check() == "new"


@cases([], [SQLITE], [])
def test_the_lock_files_of_a_killed_git_are_cleared_and_those_of_a_living_one_are_not(rig):
    site = rig.rewind("waiting").site
    locks = [site.local / ".git/index.lock", rig.home.dream("core").git_dir / "packed-refs.lock"]
    for lock in locks:
        lock.touch()
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=site.local, stdin=subprocess.PIPE):
        site.lychd("up")
        assert [lock.exists() for lock in locks] == [True, False]

    site.lychd("approve")

    assert rig.check() == "new"


@pytest.mark.parametrize(
    "database",
    [
        pytest.param("sqlite", marks=pytest.mark.slow),
        pytest.param("postgresql", marks=pytest.mark.exhaustive),
    ],
)
def test_writes_that_a_one_way_migration_displaces_are_reported_after_any_kill(database, tmp_path):
    with rig_on(database, tmp_path) as rig:
        rig.start(ONE_WAY).site.candidate()
        rig.arm([LAST], [LAST])

        def write(*_):
            rig.site.post("late")
            rig.acknowledged.append("late")
            for point in (*BACKWARD, *FINISHING):
                (rig.faults / "armed" / point).touch()
            rig.kill("command")

        rig.run("approve", at_point=write)
        crash(rig, "everything", ["up"])

        assert (rig.check(), rig.latest.way_back) == ("old", "displace")
        assert ("late",) not in rig.site.sql("SELECT name FROM items")


@pytest.mark.slow
def test_a_first_start_moves_the_data_in_whole_though_killed_at_every_point_in_turn(tmp_path):
    with rig_on("sqlite", tmp_path) as rig:
        site, checkout = rig.site, tmp_path / "checkout"
        git(tmp_path, "clone", site.upstream, checkout)
        variables = {"DATABASE_URL": "sqlite:///shop.db"}
        subprocess.run([sys.executable, "migrate.py"], cwd=checkout, env=variables, check=True)
        site.sql("INSERT INTO items (name) VALUES ('apple')", checkout / "shop.db")
        site.lychd("init", "--adopt", checkout, "--codex", site.codex(body={"test": ""}))

        def up():
            while (status := rig.run("up", at_point=lambda *_: rig.kill("everything"))) < 0:
                pass
            assert not rig.unreached
            return status

        rig.arm(BACKWARD, [LAST])
        assert (up(), os.listdir(site.data)) == (1, [])
        rig.arm([*FORWARD, *FINISHING, *SETTLING])
        assert (up(), site.get()["items"]) == (0, ["apple"])
        assert site.sql("SELECT name FROM items", checkout / "shop.db") == [("apple",)]


@pytest.mark.slow
def test_a_few_kills_at_random_instants(tmp_path):
    assert kill_at_random("sqlite", tmp_path, count=12, seed=0).total() >= 12
