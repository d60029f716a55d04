"""What somebody meets who has not read the source: help pages, and the first mistakes."""

import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from lychd.cli import helping, views
from lychd.cli.commands import app
from lychd.cli.common import plain
from lychd.forge.project import Project
from lychd.home import Home
from lychd.records import Cycle, Rehearsal, Suite
from lychd.setup import extensions
from lychd_base.errors import LychdError


def called(*args):
    return CliRunner().invoke(app, args, prog_name="lychd")


@pytest.mark.slow
def test_each_command_is_listed_once_under_a_subject_and_uncut(tmp_path):
    argv = [sys.executable, "-m", "lychd"]
    page = subprocess.run(argv, capture_output=True, text=True, env={"HOME": str(tmp_path)})
    own, _, others = page.stderr.partition(f"{helping.OTHERS}:")
    listed = re.findall(r"(?m)^  (\w[\w-]*)  ", own)
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)
    assert "  ward  " in others and "...\n" not in page.stderr.partition("\n")[2]
    assert helping.WORDS["Codex"] in others


def pages(command, *path):
    for name, below in getattr(command, "commands", {}).items():
        yield (*path, name)
        yield from pages(below, *path, name)


def test_each_help_page_explains_the_names_that_it_uses_and_no_others():
    root = typer.main.get_command(app)
    for path in pages(root):
        page = called(*path, "--help").output
        text = re.sub(r"(?m)^  (.{12})(.*)$", _unless_a_meaning, page)
        for word in ("Codex", "Vessel", "Tomb", "Reactor", "Altar", "Smith", "Local", "generation"):
            assert (word in text) == (helping.WORDS[word] in page), (path, word)


def _unless_a_meaning(line):
    return "" if helping.WORDS.get(line[1].strip()) == line[2] else line[0]


def test_a_misplaced_home_is_told_where_it_goes():
    for command in (["status"], ["extension", "list"]):
        result = called(*command, "--home", "there")
        assert result.exit_code == 2 and "--home goes before the command" in result.output


@pytest.mark.parametrize("name", ["tax", "tax-1.0.tar.gz", "tax-1.0-py3-none-any.whl"])
def test_a_published_plugin_is_pointed_to_requires(tmp_path, name):
    if name != "tax":
        (tmp_path / name).write_bytes(b"PK")

    class Untouched:
        home = Home(tmp_path / "home")

    with pytest.raises(LychdError) as refusal:
        extensions.add(Untouched, str(tmp_path / name), None, {})
    assert "`requires`" in refusal.value.hint


@pytest.mark.parametrize(
    "entry_points",
    [
        "{'console_scripts': ['notes = notes.cli:main'], 'other': ['x = notes.x:y']}",
        "'''\n[console_scripts]\nnotes=notes.cli:main\n[other]\nx=notes.x:y\n'''",
    ],
)
def test_the_script_of_a_setup_py_is_found(tmp_path, entry_points):
    setup = f"from setuptools import setup\nsetup(entry_points={entry_points})\n"
    (tmp_path / "setup.py").write_text(setup)
    assert Project(tmp_path).scripts == ["notes"]


@pytest.mark.parametrize(
    ("trace", "advice"),
    [("ModuleNotFoundError: No module named 'x'", "`requires`"), ("KeyError: 'k'", "[tomb.files]")],
)
def test_a_failed_trial_boot_names_the_likely_setting(trace, advice):
    cycle = Cycle(kind="update", rehearsal=Rehearsal(trace=trace))
    (section,) = views.sections(cycle, full=False)
    assert advice in section.lines[0]


def test_invisible_words_are_shown_and_joined_letters_are_kept():
    assert plain("a\u200b\U000e0041") == r"a\u200b\U000e0041"
    assert plain(joined := "می\u200cروم 👩\u200d🔬") == joined


def test_the_count_of_a_suite_does_not_leave_out_its_known_failures():
    suite = Suite(name="core", passed=12, known=["test_a", "test_b"])
    (section,) = views.sections(Cycle(kind="update", suites=[suite]), full=False)
    assert section.lines[0] == "core: 12 passed, 2 known to fail"
