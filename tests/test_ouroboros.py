"""LychD as its own body, with this repository as its upstream."""

import shutil
from pathlib import Path

import psutil
import pytest

from own_edits import EDITS, rename_now
from sites import Site, change, commit, eventually, git, repository
from systemds import HostedSite, booted

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
# The whole offline suite runs in one test; for the others, its quickest part will do.
QUICK = "pytest -n0 tests/test_sorting.py"
CLOCK = "from lychd.records import now\n\n\ndef year():\n    return int(now()[:4])\n"
CLOCK_TEST = "import clock\n\n\ndef test_year():\n    assert clock.year() > 2000\n"
ENTITY = '[entity]\nenable = ["scaffold", "ceremonies", "wards"]\n'
WARD = """
deny = [{ kind = "tool", name = "rm" }]
must_allow = [{ kind = "tool", name = "ls" }]
must_deny = [{ kind = "tool", name = "RM" }]
"""


class Itself(Site):
    def __init__(self, *where):
        super().__init__(*where)
        shutil.rmtree(self.upstream)
        for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").split("\n"):
            (self.upstream / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, self.upstream / name)
        repository(self.upstream, {})

    def begin(self, codex):
        given = self.root / "given.toml"
        given.write_text(codex.replace("[body]\n", '[body]\nextras = ["postgres"]\n'))  # for speed
        self.lychd("init", "--self", self.upstream, "--codex", given)

    def edit(self, name):
        commit(self.upstream, name, EDITS[name])

    def generations_of(self, module):
        """Which generations the processes that run this module come from."""
        lines = (p.info["cmdline"] or [] for p in psutil.process_iter(["cmdline"]))
        mine = (line for line in lines if line and line[0].startswith(f"{self.home}/crypt/gen"))
        return [int(Path(line[0]).parents[2].name) for line in mine if module in line]

    def log(self):
        return (self.home / "logs/body.log").read_text()

    def cycles(self):
        return self.sql("SELECT state, settled FROM cycles", self.home / "journal.db")


class HostedItself(Itself, HostedSite):
    pass


@pytest.fixture
def itself(tmp_path):
    made = Itself(tmp_path)
    yield made
    made.close()


def test_it_repairs_asks_restarts_and_then_survives_a_vessel_that_cannot_boot(itself):
    itself.begin(f'[body]\ntest = "{QUICK}"\nprobation = 1\n[phylactery]\nalso = ["entity.db"]\n')
    itself.sql("CREATE TABLE memories (text)", entity := itself.data / "entity.db")
    itself.sql("INSERT INTO memories VALUES ('kept')", entity)
    commit(itself.local, "Greet", EDITS["Greet"])
    change(itself.root, {"clock/clock.py": CLOCK, "clock/test_clock.py": CLOCK_TEST})
    itself.lychd("extension", "add", itself.root / "clock")
    itself.lychd("up")
    rename_now(itself.upstream)
    commit(itself.upstream, "Call it timestamp")

    itself.configure("vessel", poll="1s")  # from here on, the Vessel does the work
    eventually(lambda: "cycle 2 needs your consent" in itself.log(), 600)
    record = itself.lychd("show")
    assert [(one["repository"], one["method"]) for one in record["repairs"]] == [
        ("clock", "renamed function")
    ]
    assert record["rehearsal"]["booted"] and record["suites"][-1]["passed"] == 3
    assert any("LychD's own gates" in reason for reason in record["needs_consent"])
    approval = itself.launch("approve")
    eventually(lambda: itself.step()[0] == "switching")
    approval.kill()  # which leaves it to the new Vessel to finish the cycle

    eventually(lambda: "cycle 2 was promoted" in itself.log(), 120)
    assert itself.cycles()[-1] == ("promoted", 1) and "at your service" in itself.log()
    assert itself.python("import clock; print(clock.year() > 2000)") == "True"
    assert git(itself.local, "log", "-2", "--format=%s") == "Greet\nCall it timestamp"
    eventually(lambda: 2 in itself.generations_of("lychd.reactor"))
    assert itself.log().count("serving") == 2  # the new Reactor took the Vessel over as it was

    itself.edit("Break")
    eventually(lambda: "cycle 3 needs your consent" in itself.log(), 600)
    assert itself.lychd("approve", code=5)["generation"] == 2

    assert itself.sql("SELECT text FROM memories", entity) == [("kept",)]
    eventually(lambda: "cycle 3 was rolled back" in itself.log())
    assert itself.lychd("evolve", code=4)["outcome"] == "skipped"
    itself.call("serve", "--check")
    assert len(itself.cycles()) == 3 and itself.log().count("only the real host") == 2
    assert 3 not in itself.generations_of("lychd.reactor")


def test_under_systemd_it_promotes_what_is_preauthorized_and_outlives_its_first_generation(
    tmp_path,
):
    with booted(tmp_path / "host", "system") as systemd:
        itself = HostedItself(tmp_path, systemd)
        itself.begin(f'[body]\ntest = "{QUICK}"\nprobation = 0\n[consent]\npreauthorize = ["docs"]')
        installed = itself.install(serving=True)
        itself.lychd("up")
        assert not any("vessel" in name for name in installed["units"])
        itself.configure("vessel", poll="1s")

        for n in (2, 3):
            commit(itself.upstream, "Explain", {"docs/more.md": f"Part {n}.\n"})
            eventually(lambda n=n: f"cycle {n} was promoted" in itself.log(), 600)

        eventually(lambda: itself.generations_of("lychd.host.reactor") == [3])
        itself.lychd("gc", "--keep", 1)
        assert not (itself.home / "crypt/generations/1").exists()
        systemd.reboot()
        eventually(lambda: itself.log().count("serving") == 4)
        itself.call("serve", "--check")


def test_the_offline_suite_runs_in_the_tomb_and_the_command_hands_over(itself):
    itself.begin("[body]\nprobation = 0\n")
    itself.lychd("up")
    itself.edit("Reword")

    core = itself.promote()["suites"][0]

    assert core["passed"] > 300 and not core["known"]
    assert "Asleep." in itself.text("sleep")
    itself.lychd("rollback")
    assert "The body is down." in itself.text("down")


def test_a_candidate_that_would_lock_the_running_lychd_out_is_rejected(itself):
    itself.begin(f'[body]\ntest = "{QUICK}"\n')
    itself.lychd("up")
    itself.edit("Raise the format")

    way_back = itself.rejection()["suites"][-1]

    assert way_back["broken"] == ["the running LychD uses them after that"]
    assert "written by a newer LychD" in str(way_back["traces"])
    assert itself.sql("PRAGMA user_version", itself.home / "journal.db") != [(2,)]


def test_a_lychd_whose_reactor_cannot_start_anything_is_rolled_back_by_the_one_before(itself):
    itself.begin(f'[body]\ntest = "{QUICK}"\nprobation = 0\n')
    itself.lychd("up")
    itself.edit("Slip")
    itself.promote()
    eventually(lambda: 2 in itself.generations_of("lychd.reactor"))

    assert itself.lychd("rollback")["generation"] == 1

    assert "is running" in itself.call("run", "--", "lychd", "status").stdout
    itself.call("serve", "--check")


def test_a_lychd_that_would_weaken_a_ward_or_alter_a_sealed_block_is_rejected(itself):
    itself.begin(f'[body]\ntest = "{QUICK}"\nprobation = 0\n{ENTITY}')
    change(itself.home, {"wards/tools.toml": WARD})
    itself.lychd("scaffold", "set", "soul", "--text", "I am Ada.", "--protection", "sealed")
    itself.edit("Simplify")

    broken = {suite["name"]: suite["broken"] for suite in itself.rejection()["suites"]}

    assert broken.pop("scaffold:survival") == ["default/soul"]
    assert "fails the example must_deny 1 (tool RM)" in broken.pop("wards:checks")[-1]
    assert "ceremonies:survival" in broken and not any(broken.values())
    assert "I am Ada." in itself.text("scaffold", "compile")


def test_another_daemon_is_not_taken_for_lychd(site):
    assert "leave out --self" in site.text("init", "--self", site.upstream, code=1)
    assert not site.home.exists()
