"""What a commit only points to, and where upstream may send LychD for it."""

import shutil

import pytest

from checkouts import LOCAL_FILES, Scene, app, read, save
from git_hosts import LOGIN, PASSWORD, commit_large, git_host
from lychd_base.errors import LychdError, Unfit
from lychd_crypt import submodules
from lychd_crypt.addresses import Address
from sites import SECRET, change, commit, git, repository

slow = pytest.mark.slow
UPSTREAM = "https://me:pw@git.example/team/app.git"


@pytest.mark.parametrize(
    ("url", "expected", "with_logins"),
    [
        ("../lib.git", "https://me:pw@git.example/team/lib.git", True),
        ("../../../../other.example/x", "https://me:pw@git.example/other.example/x", True),
        ("https://GIT.example/a", None, True),
        ("git@git.example:a/b.git", None, True),
        ("http://git.example/a", None, False),
        ("https://git.example:8443/a", None, False),
        ("https://git.example@other.example/a", None, False),
        ("https://git.example.other.example/a", None, False),
        ("git://other.example/a", None, False),
    ],
)
def test_only_upstreams_own_server_gets_the_operators_logins(url, expected, with_logins):
    found = Address(UPSTREAM).lead_to(url, "it")

    assert (found.url, found.as_operator) == (expected or url, with_logins)
    assert "file" not in found.protocols
    if not with_logins:  # nor can a stranger lead back to them
        assert not found.lead_to("https://git.example/private", "it").as_operator


@pytest.mark.parametrize(
    "url",
    [
        "ext::true",
        "fd::1",
        "--upload-pack=true",
        "ssh://-oProxyCommand=true/x",
        "git@git.example:-x",
        "git@other.example:a",
        "/srv/private",
        "file:///srv/private",
        "private",
        "https://other.example\\@git.example/",
        "https://other.example#@git.example/",
        "https://git.example/a\nhost=other.example",
    ],
)
def test_a_url_that_could_run_or_read_something_is_refused(url):
    with pytest.raises(Unfit, match="The URL of it"):
        Address(UPSTREAM).lead_to(url, "it")


def test_an_upstream_that_is_a_folder_can_name_only_its_neighbours(tmp_path):
    change(tmp_path, {"git/app/a": "", "git/lib/a": "", "private/a": ""})
    (tmp_path / "git/app/link").symlink_to(tmp_path / "private")
    here = Address(str(tmp_path / "git/app"))

    assert here.lead_to("../lib", "it").url == str(tmp_path / "git/lib")
    for url in ("../../private", "./link", f"file://{tmp_path}/private", "ext::true", "--bare"):
        with pytest.raises(Unfit):
            here.lead_to(url, "it")


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return Scene(tmp_path)


@pytest.fixture
def lib(scene):
    """Upstream's submodule `vendor`."""
    folder = repository(scene.root / "lib", {"app.py": app(), ".gitignore": ".env\n"})
    git(scene.upstream, *LOCAL_FILES, "submodule", "add", "../lib", "vendor")
    commit(scene.upstream, "Add the library")
    return folder


def bump(scene):
    git(scene.upstream / "vendor", "pull")
    commit(scene.upstream, "Bump the library")


def point_at(scene, url):
    git(scene.upstream, "config", "-f", ".gitmodules", "submodule.vendor.url", url)
    commit(scene.upstream, "Move the library")


@slow
def test_nested_submodules_with_large_files_come_whole_and_can_be_handed_back(scene, lib):
    commit_large(repository(scene.root / "inner", {}), {"model.bin": "weights"})
    git(lib, *LOCAL_FILES, "submodule", "add", "../inner", "inner")
    commit(lib, "Add another")
    scene.init()
    bump(scene)

    built = scene.update()

    assert built["vendor/inner/model.bin"] == "weights"
    assert not list(scene.built.rglob(".git"))
    git(scene.root, "clone", scene.local.folder, "ejected")
    submodules.hand_over(scene.dream, scene.tip, scene.root / "ejected", scene.remote.url)
    assert read(scene.root / "ejected") == built


@slow
@pytest.mark.parametrize("options", [[], ["--recursive", "--shallow-submodules"]])
def test_a_checkout_is_adopted_whether_or_not_its_submodule_is_there(scene, lib, options):
    save(lib, "Second", e=1)
    bump(scene)
    scene.clone(*options)
    if options:
        change(scene.folder, {"vendor/.env": SECRET})

    assert scene.adopt()["vendor/app.py"] == app(e=1)

    assert scene.kinds == ({"vendor/.env": "secret"} if options else {})


@slow
def test_an_edit_in_a_submodule_is_refused_and_a_commit_there_is_kept(scene, lib):
    vendor = scene.clone("--recursive") / "vendor"
    change(vendor, {"app.py": app(a="mine")})
    with pytest.raises(LychdError, match=r"vendor/app\.py is an uncommitted edit inside"):
        scene.adopt()
    commit(vendor, "Mine")
    scene.adopt()
    scene.release(e=1)
    assert scene.update()["vendor/app.py"] == app(a="mine")

    save(lib, "Theirs", e=2)
    bump(scene)
    assert scene.rebase() == ["vendor"]

    # The way on that docs/checkouts.md gives.
    git(scene.local.folder, "clone", vendor, "vendor")
    git(scene.local.folder / "vendor", "pull", "--no-rebase", "--no-edit", lib, "main")
    with pytest.raises(LychdError, match="at a commit that Local does not record"):
        scene.freeze()
    git(scene.local.folder, "commit", "-m", "Merge the library", "vendor")
    assert scene.update()["vendor/app.py"] == app(a="mine", e=2)
    assert scene.subjects == ["Uncommitted edits", "Merge the library"]


@slow
def test_git_in_local_sees_no_edit_when_a_submodule_comes_or_becomes_a_file(scene, lib):
    scene.init()
    git(scene.upstream, "rm", "vendor")
    git(scene.upstream, *LOCAL_FILES, "submodule", "add", "../lib", "third/party")
    commit(scene.upstream, "Move the library", {"vendor": "moved"})
    assert git(scene.local.folder, "status", "--short") == ""

    built = scene.update()

    assert (built["vendor"], built["third/party/app.py"]) == ("moved", app())
    assert git(scene.local.folder, "status", "--short") == ""


@slow
def test_a_file_put_in_locals_submodule_is_not_passed_over(scene, lib):
    scene.init()
    change(scene.local.folder, {"vendor/mine.py": "1"})

    with pytest.raises(LychdError, match=r"vendor/mine\.py is an uncommitted edit inside"):
        scene.freeze()


@slow
def test_a_plugin_that_was_committed_as_a_link_by_accident_keeps_its_files(scene):
    repository(scene.clone() / "plugin", {"plugin.py": "1"})
    commit(scene.folder, "Add everything")
    scene.adopt()
    scene.release(e=1)

    assert scene.update()["plugin/plugin.py"] == "1"


@slow
def test_a_submodule_that_cannot_be_had_is_named(scene, lib):
    save(scene.upstream / "vendor", "Never pushed", e=1)
    commit(scene.upstream, "Bump the library")
    with pytest.raises(LychdError, match=r"does not have the commit \w+ of the submodule vendor"):
        scene.init()

    point_at(scene, f"ext::touch {scene.root}/ran")
    change(scene.root, {"gitconfig": "[protocol]\nallow = always\n"})
    with pytest.raises(Unfit, match="The URL of the submodule vendor"):
        scene.init()
    assert not (scene.root / "ran").exists()


@slow
def test_a_submodule_that_is_refused_can_be_cloned_into_local_by_hand(scene):
    scene.init()
    (scene.root / "elsewhere").mkdir()
    lib = repository(scene.root / "elsewhere/lib", {"app.py": app()})
    git(scene.upstream, *LOCAL_FILES, "submodule", "add", lib, "vendor")
    commit(scene.upstream, "Add the library")
    with pytest.raises(Unfit, match="nor a folder next to upstream's"):
        scene.update()

    git(scene.local.folder, "clone", lib, "vendor")
    assert scene.update()["vendor/app.py"] == app()
    save(lib, "Second", e=1)
    bump(scene)
    git(scene.local.folder / "vendor", "fetch")
    assert scene.update()["vendor/app.py"] == app(e=1)
    assert scene.freeze() == scene.tip


@slow
def test_large_files_of_a_checkout_are_no_edit_and_need_no_server(scene):
    commit_large(scene.upstream, {"same.bin": "same", "edited.bin": "theirs"})
    scene.clone("--no-checkout")
    git(scene.folder, "lfs", "install", "--local")
    git(scene.folder, "checkout", "main")
    commit_large(scene.folder, {"mine.bin": "only here"})
    change(scene.folder, {"edited.bin": "mine"})
    shutil.rmtree(scene.upstream / ".git/lfs")

    built = scene.adopt()

    assert (built, scene.kinds) == (read(scene.folder), {"edited.bin": "code"})


@slow
def test_a_large_file_that_is_lost_or_damaged_stops_the_update(scene):
    scene.init()
    commit_large(scene.upstream, {"model.bin": "weights"})
    (stored,) = (scene.upstream / ".git/lfs/objects").glob("*/*/*")
    stored.write_text("damaged")
    with pytest.raises(LychdError, match=r"model\.bin"):
        scene.update()
    stored.unlink()
    with pytest.raises(LychdError, match=r"model\.bin"):
        scene.update()


@slow
@pytest.mark.parametrize("way", ["url", "helper", "header"])
def test_a_login_reaches_upstreams_server_and_no_other(scene, lib, way):
    settings = {
        "helper": f'[credential]\nusername = magus\nhelper = "!echo password={PASSWORD} #"\n',
        "header": f"[http]\nextraHeader = Authorization: {LOGIN}\n",
    }
    change(scene.root, {"gitconfig": settings.get(way, "")})
    commit_large(scene.upstream, {"model.bin": "weights"})
    commit(lib, "Later than the commit that is wanted")
    with (
        git_host(scene.root, private=True) as (own, _),
        git_host(scene.root, private=True) as (other, seen),
        git_host(scene.root) as (public, seen_in_public),
    ):
        login = f"magus:{PASSWORD}@" if way == "url" else ""
        built = scene.init(f"http://{login}{own}/upstream")
        assert (built["vendor/app.py"], built["model.bin"]) == (app(), "weights")

        save(lib, "Second", e=2)
        bump(scene)
        point_at(scene, f"http://{other}/lib")
        with pytest.raises(LychdError, match="Could not fetch the submodule vendor"):
            scene.update()
        point_at(scene, f"http://{public}/lib")
        change(scene.upstream, {".lfsconfig": f"[lfs]\nurl = http://{other}/lfs\n"})
        commit_large(scene.upstream, {"model.bin": "better"})
        with pytest.raises(LychdError, match=r"Could not fetch model\.bin"):
            scene.update()
        commit(scene.upstream, "Open", {".lfsconfig": (other, public)})
        built = scene.update()

    assert (built["vendor/app.py"], built["model.bin"]) == (app(e=2), "better")
    assert set(seen) == set(seen_in_public) == {None}
    paths = (path for path in scene.home.root.rglob("*") if path.is_file())
    assert not [path for path in paths if PASSWORD.encode() in path.read_bytes()]


@slow
@pytest.mark.parametrize("who", ["operator", "upstream"])
def test_a_submodule_that_one_side_took_back_is_not_moved_on_by_the_other(scene, lib, who):
    save(lib, "Faulty", e=1)
    bump(scene)
    vendor = scene.clone("--recursive") / "vendor"
    if who == "operator":
        git(vendor, "checkout", "HEAD~")
        save(lib, "Still faulty", a=1)
        bump(scene)
    else:
        save(vendor, "Mine", a="mine")
        git(scene.upstream / "vendor", "checkout", "HEAD~")
        commit(scene.upstream, "Take the library back")
    scene.adopt()

    assert scene.rebase() == ["vendor"]
