"""Input past a stated limit is refused by its size, without being read. The files are sparse."""

import pytest

from lychd import codex
from lychd.forge.project import Project
from lychd_base.errors import LychdError
from lychd_tomb import returns


@pytest.mark.parametrize(
    ("limit", "stated", "read"),
    [
        (16 << 20, "16 MiB", codex.read_text),
        (64 << 20, "64 MiB", lambda path: Project(path.parent).get("project")),
        (256 << 20, "256 MiB", lambda path: returns.read_lines(path, str)),
        (16 << 30, "16 GiB", lambda path: returns.take_back(path.parent)),
    ],
    ids=["the Codex", "a packaging file", "a report", "a build"],
)
def test_one_byte_too_many(tmp_path, limit, stated, read):
    with (path := tmp_path / "pyproject.toml").open("wb") as file:
        file.truncate(limit + 1)

    with pytest.raises(LychdError, match=f"over (the limit of )?{stated}"):
        read(path)
