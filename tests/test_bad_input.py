"""Bad input gets one clear message, and changes nothing."""

from pathlib import Path

import pytest

from gates import WAITING_TEST, waiting_test
from lychd import codex
from lychd_base.errors import LychdError
from sites import HOWDY, change, git

UPSTREAM = '[upstream]\nurl = "u"\nbranch = "main"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[body]\nhelth = "x"', "unknown key `body.helth` (did you mean `health`?)"),
        ("[bodie]", "unknown key `bodie` (did you mean `body`?)"),
        ('[body]\nprobation = "soon"', "`body.probation` should be a valid number"),
        ('[body]\npersist = ["../x"]', "`body.persist` must name a file or folder"),
        ('[body]\nrequires = ["-e ."]', "`body.requires`"),
        ('[body.secrets]\nKEY = "hunter2"', "`body.secrets.KEY` must be a reference"),
        ('[phylactery]\nurl = "postgresql://me:hunter2@db/x"', "must hold no password"),
        ('[phylactery]\nurl = "mysql://me:hunter2@db/x"', "no other database is supported"),
        ('[consent]\npreauthorize = ["all"]', "should be 'docs', 'tests' or 'patch'"),
        ('tags = "v*"', "`upstream` needs either `branch` or `tags`"),
        ("[body", "is not valid TOML"),
    ],
)
def test_a_mistake_in_the_codex_is_named_and_its_value_is_not_repeated(text, message):
    with pytest.raises(LychdError) as caught:
        codex.parse(UPSTREAM + text, Path("codex.toml"))

    assert message in caught.value.message and "hunter2" not in caught.value.message


def test_a_codex_saved_on_windows_reads_like_a_clean_one(tmp_path):
    clean = UPSTREAM + '[body]\nrun = "python café.py"\n[tomb.files]\n".env" = """\nA=1\n"""\n'
    saved = tmp_path / "codex.toml"
    saved.write_bytes(clean.replace("\n", " \r\n", 4).encode("utf-8-sig"))
    assert codex.parse(codex.read_text(saved), saved) == codex.parse(clean, saved)

    saved.write_bytes(clean.encode("cp1252"))
    with pytest.raises(LychdError, match="is not UTF-8"):
        codex.read_text(saved)


def test_a_failed_init_leaves_no_home(site):
    assert "no LychD home" in site.text("status", code=1)
    assert "Could not fetch the upstream" in site.lychd("init", site.root / "no", code=1)["error"]
    assert "no branch 'mian'" in site.text("init", site.upstream, "--branch", "mian", code=1)
    assert "not the top of a git checkout" in site.text("init", "--adopt", site.root, code=1)
    codex_file = site.codex(body={"extras": ["fast"]})
    assert "the extra 'fast'" in site.text("init", site.upstream, "--codex", codex_file, code=1)
    site.call("init", code=2)

    assert not site.home.exists()


def test_bad_calls_change_nothing(shop):
    change(shop.local, {"shop.py": HOWDY})
    head = git(shop.local, "rev-parse", "HEAD")

    assert "a LychD home already" in shop.text("init", shop.upstream, code=1)
    assert "no tag, branch or commit 'all()'" in shop.text("evolve", "--to", "all()", code=1)
    assert "No candidate is waiting" in shop.text("approve", code=1)
    assert "no cycle 9" in shop.text("show", 9, code=1)
    assert "no file or folder" in shop.text("extension", "add", shop.root / "absent", code=1)
    assert "no extension tax" in shop.text("extension", "remove", "tax", code=1)
    shop.upstream.rename(shop.root / "moved")
    assert "Could not fetch the upstream" in shop.text("evolve", code=1)
    shop.configure("body", helth="x")
    assert "unknown key" in shop.text("evolve", code=1)

    assert git(shop.local, "rev-parse", "HEAD") == head
    assert [cycle["kind"] for cycle in shop.lychd("log")["cycles"]] == ["start"]
    assert shop.lychd("status")["running"]


def test_a_second_evolve_is_turned_away(shop):
    shop.release({"tests/test_waits.py": WAITING_TEST})
    first = shop.launch("evolve")
    waiting = waiting_test(first)

    assert "Another lychd command is at work" in shop.text("evolve", code=1)

    waiting.kill()
    assert first.wait() == 3
