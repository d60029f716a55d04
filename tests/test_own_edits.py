"""The slow tests of LychD updating itself edit its source. This says at once if they cannot."""

import re
import shutil
from pathlib import Path

import pyflakes.api
import pytest

from own_edits import EDITS, rename_now
from sites import change

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", EDITS)
def test_each_edit_finds_its_lines_and_leaves_sound_code(tmp_path, name):
    change(tmp_path, {path: (ROOT / path).read_text() for path in EDITS[name]})

    change(tmp_path, EDITS[name])

    assert not pyflakes.api.checkRecursive([str(tmp_path)], None)


def test_the_rename_reaches_every_user(tmp_path):
    shutil.copytree(ROOT / "lychd", tmp_path / "lychd", ignore=shutil.ignore_patterns("*.pyc"))

    rename_now(tmp_path)

    texts = {str(path): path.read_text() for path in tmp_path.rglob("*.py")}
    renamed = [path for path, text in texts.items() if "timestamp" in text]
    assert "def timestamp()" in texts[f"{tmp_path}/lychd/records.py"]
    assert not pyflakes.api.checkRecursive(renamed, None)
    assert not [path for path, text in texts.items() if re.search(r"records\.now\b", text)]
