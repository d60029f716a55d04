"""A large tree is deleted by several threads, and nothing beside it is."""

import os

import pytest

from lychd_base import removing
from sites import change


@pytest.mark.parametrize("opened", [1, 3, 100])
def test_all_goes_and_no_link_is_followed(tmp_path, monkeypatch, opened):
    monkeypatch.setattr(removing, "OPENED", opened)
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    change(tmp_path, {f"tree/{a}/{b}/file": "x" for a in "abc" for b in "de"})
    change(tmp_path, {"outside/inner/kept": "x"})
    for link in (tree / "link", tree / "a/d/link", tmp_path / "link"):
        link.symlink_to(outside)
    (tree / "b/e").chmod(0o500)
    descriptors = len(os.listdir("/proc/self/fd"))

    for path in (tree, tmp_path / "link", tmp_path / "absent"):
        removing.remove(path)

    assert [*tmp_path.iterdir()] == [outside] and (outside / "inner/kept").exists()
    assert len(os.listdir("/proc/self/fd")) <= descriptors
