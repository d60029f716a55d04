"""What a command leaves out in order to be quick, and that it leaves out no more."""

from types import SimpleNamespace

import pytest

from lychd import inputs
from lychd.codex.upstream import without_credentials
from lychd.journal import Journal
from lychd.records import Cycle, Repair, Repository
from sites import change, commit


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal.db")


def saved(journal, *cycles):
    for cycle in cycles:
        journal.save(cycle)


def test_the_journal_finds_cycles_by_what_they_have(journal):
    repair = Repair(repository="core", file="\udcff", problem="", method="")
    saved(journal, Cycle(), Cycle(resolves=1, inputs="abc"), Cycle(repairs=[repair], settings="de"))
    for field, wanted in {"resolves": [2], "repairs": [3], "settings": [3], "undoes": []}.items():
        assert [cycle.id for cycle in journal.having(field)] == wanted
    assert [cycle.id for cycle in journal.mentioning("abc", '"de"')] == [3, 2]


def test_a_refusal_is_found_behind_any_number_of_other_cycles(journal):
    def update(target, state="preparing"):
        repo = Repository(base="0" * 40, running="", frozen="", target=target * 40)
        return Cycle(state=state, content=f"content {target}", repositories={"core": repo})

    vessel = SimpleNamespace(journal=journal)
    saved(journal, update("a", "denied"), update("b", "promoted"), update("c", "promoted"))
    saved(journal, Cycle(kind="rollback", state="restored", undoes=[2]), update("d", "denied"))
    found = [inputs.failed_before(vessel, update(target)) for target in "abce"]
    assert [cycle and cycle.id for cycle in found] == [1, 2, None, None]


def test_credentials_are_taken_out_however_they_are_spelled():
    plain = '[upstream]\nurl = "https://host/a"  # ours\n'
    assert without_credentials(plain) == plain
    hidden = plain + '[extensions.b]\nurl = "https://me:token\\u0040host/b"\n'
    assert without_credentials(hidden) == plain + '[extensions.b]\nurl = "https://host/b"\n'


@pytest.mark.slow
def test_a_rebase_is_taken_over_only_for_the_same_commits(site):
    def core(*args):
        found = site.candidate(*args)["repositories"]["core"]
        site.lychd("deny")
        return found

    site.start()
    commit(site.local, "Mine", {"mine.py": "A = 1\n"})
    site.release()
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = site.text("evolve", code=3)
    assert "lychd.smith.folders" in imported and "lychd.smith.merge" not in imported
    first = site.lychd("deny")["record"]["repositories"]["core"]
    imported = site.text("status")
    assert "lychd.journal" in imported and "lychd.cycle" not in imported
    assert "sqlalchemy" not in imported
    del site.env["PYTHONPROFILEIMPORTTIME"]

    assert core("--retry") == first
    change(site.local, {"mine.py": "A = 2\n"})
    assert core("--retry")["tip"] != first["tip"]
    site.promote("--retry")

    assert site.python("import mine; print(mine.A)") == "2"
    assert site.lychd("evolve")["outcome"] == "up-to-date"
