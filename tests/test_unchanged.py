"""A freeze may skip jj only if nothing at all has changed in Local."""

import os
import shutil
from dataclasses import replace

import pytest

from checkouts import Scene, app
from lychd_crypt import trees, unchanged, vcs
from sites import change, commit, eventually, git


@pytest.fixture
def scene(tmp_path, monkeypatch):
    scene = Scene(tmp_path)
    scene.init()
    scene.calls, real = [], vcs.jj
    monkeypatch.setattr(vcs, "jj", lambda *a, **k: scene.calls.append(a) or real(*a, **k))
    return scene


def settled(scene):
    """The commit of Local, once a freeze needs no jj."""

    def is_quick():
        scene.calls.clear()
        scene.frozen = scene.freeze()
        return not scene.calls

    eventually(is_quick)
    return scene.frozen


def overwrite(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_each_kind_of_edit_is_noticed(scene):
    folder = scene.local.folder
    other = shutil.copytree(folder / "lib", scene.root / "lib")
    overwrite(other / "util.py", "UTIL")

    def after(action, *args):
        before = settled(scene)
        action(*args)
        return scene.dream.changed(before, scene.freeze())

    def swap_folder():
        (folder / "lib").rename(scene.root / "old lib")
        other.rename(folder / "lib")

    assert after(overwrite, folder / "app.py", app(a=1)) == ["app.py"]
    assert after(swap_folder) == ["lib/util.py"]
    assert after((folder / "app.py").chmod, 0o755) == ["app.py"]
    assert after((folder / "README").unlink) == ["README"]
    (folder / "empty").mkdir()
    assert after(change, folder, {"empty/new.py": "new"}) == ["empty/new.py"]


def test_a_change_of_history_alone_is_noticed(scene):
    folder, first = scene.local.folder, settled(scene)
    git(folder, "commit", "--allow-empty", "-m", "Nothing")
    second = scene.freeze()
    assert first != second == settled(scene)
    scene.local.jj("describe", "-r", "@-", "-m", "Still nothing")
    assert scene.dream.log(first, scene.freeze(), "%s") == ["Still nothing"]


def test_a_file_that_is_no_longer_private_is_taken(scene):
    change(scene.local.folder, {"extra.py": "extra"})
    ordinary, scene.local = scene.local, replace(scene.local, private=["extra.py"])
    assert not trees.entry(scene.dream, settled(scene), "extra.py")
    (ordinary.folder / ".git/info/exclude").write_text("")
    assert trees.read(scene.dream, ordinary.freeze()[0], "extra.py") == "extra"


def test_nothing_is_kept_of_a_freeze_during_which_a_file_changed(scene):
    frozen = settled(scene)
    record = unchanged.Record(scene.local.folder, scene.dream, None)
    record.keep(frozen, record.begin())
    assert record.recall() == frozen
    for edit in (lambda path: overwrite(path, app(a=1)), os.unlink):
        began = record.begin()
        edit(scene.local.folder / "app.py")
        record.keep(frozen, began)
        assert record.recall() is None


@pytest.mark.parametrize("text", [b"", b"\xff\0", b"f" * 40 + b" stamp"])
def test_a_damaged_record_costs_only_a_freeze(scene, text):
    frozen = settled(scene)
    (scene.dream.git_dir / "lychd-frozen").write_bytes(text)
    assert scene.freeze() == frozen and scene.calls


def test_the_same_changes_can_be_rebased_again_and_again(scene):
    commit(scene.local.folder, "Mine", {"mine.py": "mine"})
    for value in (1, 2, 3):
        scene.release(b=value)
        assert scene.rebase() == [] and scene.subjects == ["Mine"]
        assert scene.export(scene.tip)["app.py"] == app(b=value)
