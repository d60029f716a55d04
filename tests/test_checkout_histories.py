"""Checkouts whose history, clone or remotes show years of updating by hand."""

import shutil

import pytest

from checkouts import Scene, app, edit, read, save, stumble
from lychd_base.errors import LychdError
from lychd_crypt import limits
from sites import SECRET, change, commit, git

pytestmark = pytest.mark.slow


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


def test_conflicts_that_were_resolved_in_merges_do_not_come_back(scene):
    folder = scene.clone()
    save(folder, "Mine\n\nAnd why.", {"mine.py": "1"}, a="mine", c="mine")
    git(folder, "commit", "--amend", "--no-edit", "--author=Zoë <z@localhost>", "--date=2019-01-02")
    for year in (1, 2, 3):
        scene.release(a=year, e=year)
        scene.pull_with_a_conflict(a=f"mine and {year}", c="mine", e=year)
        commit(folder, f"Mine {year}", {"mine.py": f"year {year}"})

    assert scene.adopt() == read(folder)
    scene.release(e=4)

    assert scene.update()["app.py"] == app(a="mine and 3", c="mine", e=4)
    assert scene.subjects == ["Mine", "Mine 1", "Mine 2", "Mine 3"]
    oldest = git(scene.local.folder, "log", "-1", "--format=%an %as %b", "HEAD~3")
    assert oldest == "Zoë 2019-01-02 And why."
    assert git(scene.local.folder, "rev-parse", "before-adoption") == git(folder, "rev-parse", "@")


def test_what_a_merge_added_or_dropped_by_itself_stays_so(scene):
    folder = scene.clone()
    save(folder, "Given up later", a="mine")
    save(folder, "Kept", {"kept.py": "1"})
    scene.release(a=1)
    stumble(folder, "pull", "--no-rebase")
    commit(folder, "Evil merge", {"app.py": app(a=1), "evil.py": "1", "README": None})

    assert scene.adopt() == read(folder)
    scene.release(a=2)

    built = scene.update()
    assert (built["app.py"], built["evil.py"], "README" in built) == (app(a=2), "1", False)
    assert scene.subjects == ["Kept", "Other changes made before adoption"]


def test_a_local_edit_that_a_merge_carried_across_a_rename(scene):
    folder = scene.clone()
    save(folder, "Mine", a="mine")
    git(scene.upstream, "mv", "app.py", "lib/app.py")
    commit(scene.upstream, "Move")
    git(folder, "pull", "--no-rebase", "--no-edit")

    assert scene.adopt() == read(folder)
    commit(scene.upstream, "Release", {"lib/app.py": app(e=1)})

    assert scene.update()["lib/app.py"] == app(a="mine", e=1)


def test_merged_branches_of_ones_own_and_of_upstreams_are_kept(scene):
    git(scene.upstream, "checkout", "-b", "proposal")
    save(scene.upstream, "Proposed", b="proposed")
    git(scene.upstream, "checkout", "main")
    folder = scene.clone()
    git(folder, "checkout", "-b", "feature")
    save(folder, "Feature", c="feature")
    git(folder, "checkout", "main")
    commit(folder, "Mine", {"mine.py": "1"})
    git(folder, "merge", "--no-edit", "feature", "origin/proposal")

    assert scene.adopt() == read(folder)
    scene.release(e=1)

    assert scene.update()["app.py"] == app(b="proposed", c="feature", e=1)
    assert sorted(scene.subjects) == ["Feature", "Mine", "Proposed"]


def test_a_fix_that_was_cherry_picked_from_upstream(scene):
    folder = scene.clone()
    scene.release(a=1)
    fix = scene.release(c="fixed")
    git(folder, "fetch")
    git(folder, "cherry-pick", fix)
    scene.adopt()

    assert (scene.update()["app.py"], scene.subjects) == (app(a=1, c="fixed"), [])


def test_a_fix_that_upstream_took_squashed(scene):
    folder = scene.clone()
    save(folder, "First try", c="nearly")
    commit(folder, "Unrelated", {"mine.py": "1"})
    save(folder, "Second try", c="fixed")
    save(folder, "Mine", a="mine")
    scene.adopt()
    scene.release(c="fixed")

    assert scene.update()["app.py"] == app(a="mine", c="fixed")
    assert scene.subjects == ["Unrelated", "Mine"]


def test_a_change_that_was_reverted_does_not_conflict_and_one_that_stands_does(scene):
    folder = scene.clone()
    save(folder, "Try", {"mine.py": "1"}, a="tried")
    save(folder, "Take that back", a=0)
    scene.adopt()
    scene.release(a=1)

    built = scene.update()
    assert (built["app.py"], built["mine.py"]) == (app(a=1), "1")
    assert scene.subjects == ["Try", "Take that back"]

    save(scene.local.folder, "Mine", a="mine")
    scene.release(a=2)
    assert scene.rebase() == ["app.py"]


def test_an_upstream_commit_that_was_reverted_stays_reverted(scene):
    unwanted = scene.release(a="unwanted")
    git(scene.clone(), "revert", "--no-edit", unwanted)
    scene.adopt()
    scene.release(e=1)

    assert scene.update()["app.py"] == app(e=1)


def detached_on_a_tag(scene):
    git(scene.clone(), "checkout", "v1.1")
    git(scene.folder, "tag", "deployed-2024")
    return {"tags": "v[0-9]*"}


def own_branch_from_a_tag(scene):
    git(scene.clone(), "checkout", "-b", "production", "v1.1")
    return {"tags": "v[0-9]*"}


def shallow_clone_of_a_tag(scene):
    scene.clone("--depth=1", "--branch=v1.1")
    return {"tags": "v[0-9]*"}


def detached_past_the_last_tag(scene):
    git(scene.clone(), "checkout", "origin/main")


def shallow(scene):
    scene.clone("--depth=1")


def single_branch(scene):
    git(scene.upstream, "checkout", "-b", "stable")
    git(scene.upstream, "branch", "other")
    scene.clone("--single-branch", "--branch=stable")
    return {"branch": "stable"}


def without_blobs(scene):
    git(scene.upstream, "config", "uploadpack.allowFilter", "true")
    scene.clone("--filter=blob:none")


def without_trees(scene):
    git(scene.upstream, "config", "uploadpack.allowFilter", "true")
    scene.clone("--filter=tree:0")


def objects_borrowed_from_another_clone(scene):
    scene.clone("--shared", url=scene.upstream)


def sparse(scene):
    git(scene.clone("--sparse"), "sparse-checkout", "set", "--sparse-index", "docs")
    assert not (scene.folder / "lib").exists()


def no_tracking_branch(scene):
    git(scene.clone(), "checkout", "-b", "production")


def renamed_default_branch(scene):
    git(scene.upstream, "branch", "-m", "master")
    scene.clone()
    git(scene.upstream, "branch", "-m", "main")


def deleted_branch(scene):
    git(scene.upstream, "branch", "old")
    scene.clone("--branch=old")
    git(scene.upstream, "branch", "-D", "old")


def fork_beside_upstream(scene):
    git(scene.root, "clone", "--bare", scene.upstream, "fork.git")
    scene.clone(url=scene.root / "fork.git")
    git(scene.folder, "remote", "add", "upstream", "../upstream")


def linked_worktree(scene):
    git(scene.root, "clone", scene.upstream, "main clone")
    git(scene.root / "main clone", "worktree", "add", "-b", "live", scene.folder)


def reached_through_a_link(scene):
    scene.clone().rename(scene.root / "real")
    scene.folder.symlink_to("real")


def stale_locks(scene):
    scene.clone()


CLONES = [
    detached_on_a_tag, own_branch_from_a_tag, shallow_clone_of_a_tag, detached_past_the_last_tag,
    shallow, single_branch, without_blobs, without_trees, objects_borrowed_from_another_clone,
    sparse, no_tracking_branch, renamed_default_branch, deleted_branch, fork_beside_upstream,
    linked_worktree, reached_through_a_link, stale_locks,
]  # fmt: skip


@pytest.mark.parametrize("make", CLONES)
def test_each_kind_of_clone_follows_the_right_thing_and_keeps_its_changes(scene, make):
    scene.release("v1.0", d=1)
    scene.release("v1.1", d=2)
    scene.release(d=3)
    follows = make(scene) or {"branch": "main"}
    save(scene.folder, "Mine", a="mine")
    edit(scene.folder, b="uncommitted")
    if make is fork_beside_upstream:
        git(scene.folder, "push")
    if make is stale_locks:
        change(scene.folder, {".git/index.lock": "", ".git/refs/heads/main.lock": ""})

    scene.adopt()
    scene.release("v2.0", {"lib/util.py": "new"}, d=4)

    assert scene.remote.model_dump(include={"branch", "tags"}, exclude_none=True) == follows
    built = scene.update()
    assert (built["app.py"], built["lib/util.py"]) == (app(a="mine", b="uncommitted", d=4), "new")
    assert scene.subjects == ["Mine", "Uncommitted edits"]


def test_a_remote_that_has_moved_is_named_and_can_be_replaced(scene):
    save(scene.clone(), "Mine", a="mine")
    old, scene.upstream = scene.upstream, scene.upstream.rename(scene.root / "moved")
    with pytest.raises(LychdError, match=f"Could not fetch the upstream file://{old}"):
        scene.adopt()

    scene.adopt(url=str(scene.upstream))
    scene.release(e=1)

    assert scene.update()["app.py"] == app(a="mine", e=1)


@pytest.mark.parametrize("fetched", [False, True])
@pytest.mark.parametrize("how", [["--amend"], ["--orphan"]], ids=["amended", "unrelated"])
def test_what_upstream_has_since_force_pushed_away_is_not_taken_for_a_change(scene, how, fetched):
    scene.release(e="withdrawn")
    save(scene.clone(), "Mine", a="mine")
    edit(scene.upstream, e="better")
    if how == ["--orphan"]:
        git(scene.upstream, "checkout", "--orphan", "fresh")
    git(scene.upstream, "commit", "--all", "-m", "Again", *({*how} - {"--orphan"}))
    git(scene.upstream, "branch", "-M", "main")
    if fetched:
        git(scene.folder, "fetch")

    assert scene.adopt() == read(scene.folder)

    assert (scene.update()["app.py"], scene.subjects) == (app(a="mine", e="better"), ["Mine"])


def test_a_shallow_clone_of_history_that_is_gone_is_refused(scene):
    scene.release(e=1)
    scene.release(e=2)
    scene.clone("--depth=1")
    git(scene.upstream, "reset", "--hard", "HEAD~2")

    with pytest.raises(LychdError, match="is a shallow, partial or damaged clone"):
        scene.adopt()


def test_stashes_branches_and_staged_versions_stay_behind_and_are_named(scene):
    folder = scene.clone()
    git(folder, "checkout", "-b", "idea")
    save(folder, "Idea", {"idea.py": SECRET})
    git(folder, "checkout", "main")
    change(folder, {"README": SECRET})
    git(folder, "stash")
    change(folder, {"app.py": app(a="staged"), "added.py": "1", "conf.ini": "x = 2\n"})
    git(folder, "add", "--all")
    edit(folder, a="running")
    git(folder, "rm", "--cached", "lib/util.py")

    assert scene.adopt() == read(folder)

    for part in ("1 stash(es) stay", "stay in the checkout: idea.", "staged for them: app.py."):
        assert part in scene.notes


@pytest.mark.parametrize(
    "command", ["merge", "rebase", "am", "cherry-pick", "revert", "bisect", "stash"]
)
def test_an_unfinished_command_is_refused_by_its_name(scene, command):
    folder = scene.clone()
    first = save(folder, "Mine", a="mine")
    scene.release(a=1)
    git(folder, "fetch")
    if command == "am":
        stumble(folder, "am", git(folder, "format-patch", "-1", "-o", scene.root, "origin/main"))
    elif command == "bisect":
        git(folder, "bisect", "start")
    elif command == "revert":
        save(folder, "Again", a="again")
        stumble(folder, "revert", first)
    elif command == "stash":
        edit(folder, a="stashed")
        git(folder, "stash")
        git(folder, "reset", "--hard", "origin/main")
        stumble(folder, "stash", "pop")
    else:
        stumble(folder, command, "origin/main")

    message = "app.py has a conflict" if command == "stash" else f"`git {command}` is unfinished"
    with pytest.raises(LychdError, match=message):
        scene.adopt()
    assert not scene.home.root.exists()


def test_a_worktree_whose_repository_is_gone_is_refused(scene):
    linked_worktree(scene)
    shutil.rmtree(scene.root / "main clone")

    with pytest.raises(LychdError, match="cannot read the repository"):
        scene.adopt(url=str(scene.upstream))


@pytest.fixture
def releases(scene):
    hidden = {".gitattributes": "/tests/ export-ignore\n", "tests/test_app.py": "1"}
    scene.release("v1.0", hidden, e=1)
    scene.release("v1.1", {"lib/util.py": "1.1", "tests/test_app.py": "1.1"}, e=2)
    scene.release("v1.2", e=3)
    return scene


@pytest.mark.parametrize("own_history", [False, True])
def test_a_tarball_is_placed_in_upstreams_history_by_its_files(releases, own_history):
    scene, folder = releases, releases.folder
    scene.unpack("v1.1")
    if own_history:
        git(folder, "init")
        commit(folder, "Import")
        save(folder, "Mine", a="mine")
    change(folder, {"app.py": app(a="mine", e=2), "mine.py": "1", "conf.ini": f"token = {SECRET}"})

    first = scene.adopt(url=str(scene.upstream))
    scene.release("v2.0", {"tests/test_app.py": "2"}, e=4)

    assert "comes from upstream's v1.1" in scene.notes and first["app.py"] == app(a="mine", e=2)
    built = scene.update()
    assert (built["app.py"], built["mine.py"]) == (app(a="mine", e=4), "1")
    assert (built["tests/test_app.py"], scene.kinds["conf.ini"]) == ("2", "secret")
    assert scene.subjects == ["Mine"] * own_history + ["Uncommitted edits"]


def test_a_folder_of_something_else_is_refused(releases):
    change(releases.folder, {"other.py": "1", "README": "Read.\n"})

    with pytest.raises(LychdError, match="shares no history with the upstream"):
        releases.adopt(url=str(releases.upstream))


@pytest.mark.parametrize("last", ["Uncommitted edits", "Update to 1.1"])
def test_a_tarball_that_was_unpacked_over_the_checkout(releases, last):
    scene, folder = releases, releases.clone()
    git(folder, "reset", "--hard", "v1.0")
    save(folder, "Mine", {"mine.py": "1"}, b="overwritten")
    scene.unpack("v1.1")
    edit(folder, a="again")
    if last != "Uncommitted edits":
        commit(folder, last)

    assert scene.adopt() == read(folder) | {"tests/test_app.py": "1.1"}
    scene.release("v2.0", {"lib/util.py": "2", "tests/test_app.py": "2"}, e=4)

    assert "all of upstream's v1.1 already" in scene.notes
    built = scene.update()
    assert (built["app.py"], built["lib/util.py"]) == (app(a="again", e=4), "2")
    assert scene.subjects == ["Mine", last]


@pytest.mark.parametrize("mine", [0, "edited"])
def test_files_copied_by_hand_from_a_release_do_not_pass_for_all_of_it(scene, mine):
    folder, copied = scene.clone(), {"a.py": "1", "b.py": "2", "c.py": "3"}
    scene.release("v1.0", copied, e="fixed")
    change(folder, copied | {"app.py": app(a=mine)})

    scene.adopt()

    assert scene.update()["app.py"] == app(a=mine, e="fixed")


def test_too_many_commits_of_ones_own_are_refused(scene, monkeypatch):
    monkeypatch.setattr(limits, "LOCAL_COMMITS", 1)
    save(scene.clone(), "One", a=1)
    save(scene.folder, "Two", a=2)

    with pytest.raises(LychdError, match="over the limit of 1 commits"):
        scene.adopt()
