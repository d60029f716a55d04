"""Checkouts whose files and settings show years of use."""

import os
import subprocess
import sys

import pytest

from checkouts import Scene, app, edit, read, save
from lychd_base import cache
from lychd_base.errors import LychdError
from lychd_crypt import limits
from sites import SECRET, change, commit, git, repository

pytestmark = pytest.mark.slow


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.setenv("LYCHD_CACHE", str(cache.root()))
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return Scene(tmp_path)


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_edits_that_git_was_told_to_overlook(scene, flag):
    folder = scene.clone()
    git(folder, "update-index", flag, "conf.ini", "app.py")
    change(folder, {"conf.ini": f"password = {SECRET}\n", "app.py": app(a="mine")})

    scene.adopt()
    scene.release(files={"conf.ini": "x = 2\n"}, e=1)

    assert scene.kinds == {"app.py": "code", "conf.ini": "secret"}
    assert scene.update()["app.py"] == app(a="mine", e=1)


@pytest.mark.parametrize("place", ["info/exclude", "default", "setting", "worktree"])
def test_what_the_operator_ignores_elsewhere_is_not_committed(scene, place):
    folder = scene.clone()
    if place == "worktree":
        git(folder, "worktree", "add", "-b", "live", scene.root / "live")
        scene.folder = scene.root / "live"
    rules = {
        "default": {"operator/.config/git/ignore": "prod.cfg\n"},
        "setting": {"operator/.gitconfig": "[core]\nexcludesFile=~/no", "operator/no": "prod.cfg"},
    }
    change(scene.root, rules.get(place, {"check out/.git/info/exclude": "prod.cfg\n"}))
    change(scene.folder, {"prod.cfg": SECRET})

    scene.adopt()

    assert scene.kinds == {"prod.cfg": "data"}


def test_litter_is_left_behind_and_does_not_stop_the_update(scene):
    names = ["app.py.orig", "app.py.rej", "app.py.bak", "app.py.2021-03-04", "app_BACKUP_77.py"]
    litter = [*names, "#app.py#", "lib/util.py.old", "conf.ini.save", "lib.bak"]
    marked = f"<<<<<<< HEAD\n{SECRET}\n=======\n>>>>>>> main\n"
    change(scene.clone(), dict.fromkeys([*litter[:-1], "lib.bak/util.py"], marked))
    change(scene.folder, {"code.tar.gz": SECRET, "keep.old.py": "1"})

    scene.adopt()
    change(scene.local.folder, {"app.py.orig": marked})
    scene.release(e=1)

    kept = {"code.tar.gz": "data", "keep.old.py": "code"}
    assert scene.kinds == dict.fromkeys(litter, "leftover") | kept
    assert scene.update() == read(scene.upstream) | {"keep.old.py": "1"}


@pytest.mark.parametrize("way", ["autocrlf", "attribute"])
def test_line_ends_that_git_converts_are_no_edit(scene, way):
    if way == "attribute":
        commit(scene.upstream, "CRLF", {".gitattributes": "*.py text eol=crlf\n"})
    folder = scene.clone(*(["--config=core.autocrlf=true"] if way == "autocrlf" else []))
    assert b"\r\n" in (folder / "app.py").read_bytes()
    (folder / "app.py").write_text(app(a="mine"), newline="\r\n")

    scene.adopt()
    scene.release(e=1)

    assert scene.kinds == {"app.py": "code"}
    ending = "\r\n" if way == "attribute" else "\n"
    assert scene.update()["app.py"] == app(a="mine", e=1).replace("\n", ending)


def test_a_file_that_a_filter_decodes_is_refused_and_nothing_of_the_checkouts_is_run(scene):
    commit(scene.upstream, "Encrypt", {".gitattributes": "vault filter=crypt\n", "vault": "xyz"})
    folder, trap = scene.clone(), f"touch '{scene.root}/ran'"
    for key in ("filter.crypt.clean", "core.fsmonitor", "diff.external", "core.sshCommand"):
        git(folder, "config", key, trap)
    change(folder, {"vault": SECRET})

    with pytest.raises(LychdError, match="vault goes through the git filter 'crypt'"):
        scene.adopt()
    scene.adopt(private=["vault"])

    assert not (scene.root / "ran").exists()


@pytest.mark.parametrize("trusted", [True, False])
def test_chmod_of_everything_changes_only_what_can_be_run(scene, trusted):
    commit(scene.upstream, "Script", {"start": "#!/bin/sh\n"})
    folder = scene.clone()
    git(folder, "config", "core.fileMode", trusted)
    edit(folder, a="mine")
    subprocess.run(["chmod", "-R", "777", folder], check=True)

    scene.adopt()
    scene.release(files={"README": None}, e=1)

    assert scene.update()["app.py"] == app(a="mine", e=1)
    runnable = [name for name in read(scene.built) if (scene.built / name).stat().st_mode & 0o100]
    assert runnable == ["start"] * trusted


def test_plugins_environments_and_logs_inside(scene):
    commit(scene.upstream, "Server", {"server/manage.py": "", ".gitignore": "/local/\n"})
    folder = scene.clone()
    repository(folder / "lib/plugin", {"plugin.py": "1"})
    change(folder, {"local/mine.py": "1", "server/uploads/cat.jpg": "1", "lib/debug.log": ""})
    change(
        folder, {"env/bin/activate_this.py": "", "server/py/pyvenv.cfg": "", "server/py/a.py": ""}
    )
    os.truncate(folder / "lib/debug.log", 1 << 20)

    scene.adopt()

    assert scene.kinds == {
        **dict.fromkeys(["lib/plugin", "server/uploads", "lib/debug.log"], "data"),
        **dict.fromkeys(["env", "server/py"], "rebuildable"),
        "local/mine.py": "code",
    }
    assert "lib/plugin is a repository of its own" in scene.notes


def test_links_and_files_that_became_folders(scene):
    commit(scene.upstream, "More", {"media/.gitkeep": "", "docs/a": "1", "notes": "1"})
    folder = scene.clone()
    change(scene.root, {"disk/media/cat.jpg": "1", "etc/conf.ini": SECRET})
    change(folder, {"conf.ini": None, "media/.gitkeep": None, "docs/a": None, "notes": None})
    for name in ("media", "docs"):
        (folder / name).rmdir()
    change(folder, {"docs": "now a file", "notes/a": "now a folder"})
    (folder / "media").symlink_to(scene.root / "disk/media")
    (folder / "conf.ini").symlink_to("../etc/conf.ini")
    (folder / "near.py").symlink_to("app.py")
    (folder / "lib/far.py").symlink_to(folder / "app.py")
    (folder / "loop").symlink_to("loop")

    scene.adopt()
    scene.release(e=1)

    assert (scene.kinds["media"], scene.kinds["conf.ini"]) == ("data", "data")
    built = scene.update()
    assert (built["near.py"], built["lib/far.py"]) == ("-> app.py", "-> ../app.py")
    assert (built["docs"], built["notes/a"]) == ("now a file", "now a folder")


def test_odd_names(scene):
    odd = [
        "-rf",
        "a b.py",
        'q"uo\\te',
        "new\nline",
        "é\u0301.py",
        ":(glob)*",
        "all()",
        " x ",
        "a\tb",
    ]
    commit(scene.upstream, "Odd", {f"lib/{name}": "1" for name in odd})
    folder = scene.clone()
    change(folder, dict.fromkeys([*odd, *(f"lib/{name}" for name in odd)], "mine"))
    change(folder, {os.fsdecode(b"uploads/caf\xe9.jpg"): "1"})

    first = scene.adopt()
    scene.release(e=1)

    assert first == {n: text for n, text in read(folder).items() if not n.startswith("uploads")}
    assert scene.update() == first | {"app.py": app(e=1)}


def test_code_whose_name_is_not_utf_8_is_refused(scene):
    change(scene.clone(), {os.fsdecode(b"caf\xe9.py"): "1"})

    with pytest.raises(LychdError, match=r"The name caf\\xe9.py is not UTF-8"):
        scene.adopt()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_checkout_of_another_user(scene):
    save(scene.clone(), "Mine", a="mine")
    edit(scene.folder, b="mine")
    subprocess.run(["chown", "-R", "nobody", scene.folder], check=True)

    assert scene.adopt() == read(scene.folder)
    scene.release(e=1)

    assert scene.update()["app.py"] == app(a="mine", b="mine", e=1)


def test_a_folder_that_cannot_be_read_is_refused(scene):
    change(scene.clone(), {"lib/closed/only-copy": "1"})
    (scene.folder / "lib/closed").chmod(0)
    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    init = ["-m", "lychd", "--home", scene.home.root, "init", "--adopt", scene.folder]

    done = subprocess.run([*plain, sys.executable, *init], capture_output=True, text=True)

    (scene.folder / "lib/closed").chmod(0o700)
    assert done.returncode == 1 and "lib/closed" in done.stderr and "cannot be read" in done.stderr
    assert not scene.home.root.exists()


def test_a_new_file_past_the_limit_is_refused_unread(scene, monkeypatch):
    monkeypatch.setattr(limits, "NEW_FILE", 1 << 20)
    change(scene.clone(), {"lib/model.bin": "x" * (2 << 20)})

    with pytest.raises(LychdError, match=r"model\.bin is over the limit of 1 MiB"):
        scene.adopt()


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("FILE", "noise is over the limit"),
        ("SOURCES", "sources are over"),
        ("DOWNLOAD", "download"),
    ],
)
def test_an_upstream_past_a_limit_is_refused(scene, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 1 << 20)
    commit(scene.upstream, "Large", {"noise": os.urandom(2 << 20).hex()})

    with pytest.raises(LychdError, match=message):
        scene.init()
    assert not list(scene.dream.git_dir.rglob("tmp_*"))


def test_a_small_repository_that_unfolds_to_a_billion_files_is_refused(scene):
    kind, found = "100644 blob", git(scene.upstream, "rev-parse", "HEAD:README")
    for _ in range(9):
        listing = "".join(f"{kind} {found}\t{n}\n" for n in range(10))
        made = subprocess.check_output(
            ["git", "mktree"], cwd=scene.upstream, input=listing.encode()
        )
        kind, found = "040000 tree", made.decode().strip()
    git(
        scene.upstream, "update-ref", "HEAD", git(scene.upstream, "commit-tree", "-m", "All", found)
    )

    with pytest.raises(LychdError, match="over the limit of 250,000 files"):
        scene.init()


def test_a_file_that_only_ends_like_litter_is_not_left_behind(scene):
    change(scene.clone(), {".git/info/exclude": "world.save\n", "world.save": "level 9"})
    change(scene.folder, {"plugins/auto.save/plugin.py": "1", "README.save": "Read"})

    assert scene.adopt()["plugins/auto.save/plugin.py"] == "1"

    assert (scene.kinds["world.save"], scene.kinds["README.save"]) == ("data", "leftover")
