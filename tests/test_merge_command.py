"""`lychd merge`: alone, as git's merge driver and as jj's merge tool."""

import json
import shlex
import subprocess
import sys

import pytest

from lychd_base.errors import LychdError
from lychd_crypt import vcs

LYCHD = [sys.executable, "-m", "lychd"]
BASE, OURS, THEIRS, MERGED = (
    b"# coding: latin-1\r\n# \xe9\r\n__version__ = '%s'\r\nfrom m import %s" % fields
    for fields in ((b"1.0", b"a"), (b"2.0", b"a, b"), (b"1.1", b"a, c"), (b"2.0", b"a, b, c"))
)
CLASHING = THEIRS.replace(b"1.1", b"mine")


@pytest.fixture
def lychd_merge(tmp_path):
    def call(*options, sides=(BASE, OURS, THEIRS)):
        for name, content in zip(("base", "ours", "theirs"), sides, strict=False):
            (tmp_path / name).write_bytes(content)
        argv = [*LYCHD, "--home", "none", "merge", "base", "ours", "theirs", "--path", "app.py"]
        return subprocess.run([*argv, *options], cwd=tmp_path, capture_output=True)

    return call


def test_the_result_goes_to_stdout_and_the_account_to_stderr(lychd_merge, tmp_path):
    done = lychd_merge()
    assert (done.returncode, done.stdout) == (0, MERGED)
    assert b"higher version, imports" in done.stderr
    assert b"theirs (the other side has the higher version): __version__ = '1.1'" in done.stderr
    assert not (tmp_path / "none").exists()


def test_a_conflict_is_marked_and_exits_with_1(lychd_merge):
    done = lychd_merge("--json", sides=(b"x = 1\n", b"x = 2\n", b"x = 3\n"))
    document = json.loads(done.stdout)
    assert (done.returncode, document["conflicts"]) == (1, 1)
    assert document["text"].startswith("<<<<<<< ours\nx = 2\n")


def test_a_missing_file_is_named(lychd_merge):
    done = lychd_merge(sides=(BASE, OURS))
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"Cannot read theirs" in done.stderr


def test_a_binary_file_is_not_overwritten(lychd_merge, tmp_path):
    done = lychd_merge("--output", "ours", sides=(b"\0a", b"\0b", b"\0c"))
    assert (done.returncode, (tmp_path / "ours").read_bytes()) == (1, b"\0b")
    assert b"binary" in done.stderr


@pytest.mark.parametrize("theirs", [THEIRS, CLASHING], ids=["merged", "left"])
def test_as_a_git_merge_driver(tmp_path, theirs):
    def git(*args):
        vcs.git("-c", "user.name=T", "-c", "user.email=t@localhost", *args, cwd=tmp_path)

    def commit(content):
        (tmp_path / "app.py").write_bytes(content)
        git("add", "--all")
        git("commit", "-m", "Edit")

    git("init", "--initial-branch=main")
    git("config", "merge.lychd.driver", f"{shlex.join(LYCHD)} merge %O %A %B --path %P --output %A")
    (tmp_path / ".gitattributes").write_text("*.py merge=lychd\n")
    commit(BASE)
    git("branch", "other")
    commit(OURS)
    git("switch", "other")
    commit(theirs)
    if theirs == THEIRS:
        git("merge", "main", "-m", "Merge")
        assert (tmp_path / "app.py").read_bytes() == MERGED
        return
    with pytest.raises(LychdError):
        git("merge", "main", "-m", "Merge")
    left = (tmp_path / "app.py").read_bytes()
    assert b"<<<<<<< ours\r\n__version__ = 'mine'\r\n" in left
    assert left.endswith(b">>>>>>> theirs\r\nfrom m import a, b, c")


@pytest.mark.parametrize("theirs", [THEIRS, CLASHING], ids=["merged", "left"])
def test_as_a_jj_merge_tool(tmp_path, theirs):
    work = tmp_path / "work"
    work.mkdir()
    arguments = ["merge", "$base", "$left", "$right", "--path", "$path", "--output", "$output"]
    tool = {
        "program": LYCHD[0],
        "merge-args": [*LYCHD[1:], *arguments],
        "merge-conflict-exit-codes": [1],
    }

    def jj(*args):
        settings = [f"--config=merge-tools.lychd.{key}={json.dumps(tool[key])}" for key in tool]
        return vcs.jj(work, *settings, *args, state=tmp_path)

    jj("git", "init")
    for content, revision in ((BASE, "@"), (OURS, "@-"), (theirs, "children(@-)")):
        (work / "app.py").write_bytes(content)
        jj("new", revision)
    jj("resolve", "--tool", "lychd")
    conflicted = jj("log", "--no-graph", "-r", "@", "-T", "conflict")
    assert conflicted == ("false" if theirs == THEIRS else "true")
    assert ((work / "app.py").read_bytes() == MERGED) == (theirs == THEIRS)
