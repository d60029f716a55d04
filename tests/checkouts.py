"""A checkout, its adoption and the next update, through the Crypt alone: nothing is built."""

import os
import subprocess
from uuid import uuid4

from lychd.codex import CORE
from lychd.codex.upstream import Upstream
from lychd.home import Home
from lychd.setup import repository
from lychd_base import files
from lychd_crypt import history, resolving, submodules, upstream, vcs
from lychd_crypt.checkout import Checkout
from lychd_crypt.settling import Move, settle
from sites import SECRET, change, commit, git
from sites import repository as new_repository

LOCAL_FILES = ("-c", "protocol.file.allow=always")


def app(**values):
    """Five settings, far enough apart for git to merge their edits."""
    settings = dict.fromkeys("abcde", 0) | values
    return "".join(f"{key} = {value!r}\n#\n#\n#\n" for key, value in settings.items())


def edit(folder, **values):
    path = folder / "app.py"
    lines = [line.split(" = ")[0] for line in path.read_text().splitlines()]
    new = [
        f"{key} = {values[key]!r}" if key in values else line
        for key, line in zip(lines, path.read_text().splitlines(), strict=True)
    ]
    path.write_text("".join(f"{line}\n" for line in new))


def save(folder, message, files=None, **values):
    edit(folder, **values)
    return commit(folder, message, files)


def stumble(folder, *args):
    """A git command that stops half way."""
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@localhost"]
    done = subprocess.run(["git", *identity, *map(str, args)], cwd=folder, capture_output=True)
    assert done.returncode and b"usage" not in done.stderr, done.stderr


def state(folder):
    """Every name, byte, mode and time, those in `.git` too."""
    stamps = {name: (s.st_mode, s.st_mtime_ns) for name, s in files.walk(folder)}
    return stamps, files.tree_digests(folder)


def read(folder):
    def text(path):
        return f"-> {path.readlink()}" if path.is_symlink() else os.fsdecode(path.read_bytes())

    names = files.tree_digests(folder, (".git", ".jj").__contains__)
    return {name: text(folder / name) for name in names}


def is_stored(text, home):
    """Whether any object in the Dream or in Local holds it, referred to or not."""
    every = ("cat-file", "--batch-all-objects", "--batch")
    stores = (Home(home).dream(CORE).git_dir, Home(home).local(CORE).folder / ".git")
    return any(text in vcs.git(f"--git-dir={store}", *every).out for store in stores)


class Scene:
    def __init__(self, root):
        self.root, self.folder, self.home = root, root / "check out", Home(root / "home")
        first = {"app.py": app(), "lib/util.py": "util", "README": "Read.\n", "conf.ini": "x = 1\n"}
        self.upstream = new_repository(root / "upstream", first | {".gitignore": ".env\n"})
        self.dream, self.exports = self.home.dream(CORE), 0

    def clone(self, *options, url=None):
        git(
            self.root,
            *LOCAL_FILES,
            "clone",
            *options,
            url or f"file://{self.upstream}",
            self.folder,
        )
        return self.folder

    def release(self, tag=None, files=None, **values):
        head = save(self.upstream, f"Release {tag or values}", files, **values)
        if tag:
            git(self.upstream, "tag", "-a", "-m", tag, tag)
        return head

    def adopt(self, private=(), **given):
        """Whether it succeeds or not, the checkout must be as it was."""
        checkout, before = Checkout(self.folder.resolve()), state(self.folder)
        try:
            if not given.keys() & {"branch", "tags"}:
                given = checkout.follows(given.get("url", ""))
            return self._bring_in(given, checkout, private)
        finally:
            assert state(self.folder) == before

    def init(self, url=None):
        return self._bring_in({"url": str(url or self.upstream)}, None, ())

    def _bring_in(self, given, checkout, private):
        self.remote = Upstream(**repository.completed(given))
        self.imported = repository.bring_in(self.home, CORE, self.remote, checkout, private)
        self.local, self.base = self.imported.local, self.imported.base
        self.kinds, self.notes = self.imported.kinds, "\n".join(self.imported.notes)
        assert not is_stored(SECRET, self.home.root)
        return self.export(self.freeze())

    def freeze(self):
        frozen, _ = self.local.freeze()
        submodules.require_recorded(self.dream, frozen, self.local.folder, self.local.private)
        return frozen

    def export(self, tip):
        self.exports += 1
        self.built = self.root / f"generation {self.exports}"
        submodules.gather(self.dream, tip, self.remote.url, self.local.folder)
        self.dream.export(tip, self.built)
        return read(self.built)

    def rebase(self):
        """The paths that conflict."""
        upstream.fetch(self.dream, self.remote.url)
        self.target, _ = upstream.newest(self.dream, self.remote.branch, self.remote.tags)
        self.frozen = self.freeze()
        for side in (self.frozen, self.target):
            submodules.gather(self.dream, side, self.remote.url, self.local.folder)
        committer = f"Tests {uuid4()}"  # as each cycle has its own
        self.tip = history.replay(self.dream, self.base, self.frozen, self.target, committer)
        changes = self.dream.changes(self.tip, self.target)
        self.subjects = [one.subject for one in changes]
        return sorted({path for one in changes for path in one.conflicts})

    def update(self):
        """The files of the next generation."""
        assert self.rebase() == []
        assert resolving.leftover_markers(self.dream, self.target, self.tip) == []
        assert self.local.collisions(self.frozen, self.tip) == []
        built = self.export(self.tip)
        move = Move(self.base, self.frozen, self.target, self.tip, "aside")
        assert settle(self.local, move, self.root / "attic") == []
        self.base = self.target
        return built

    def unpack(self, revision):
        """A release's tarball, over whatever is in the folder."""
        self.folder.mkdir(exist_ok=True)
        git(self.upstream, "archive", "-o", tarball := self.root / "release.tar", revision)
        subprocess.run(["tar", "-xf", tarball], cwd=self.folder, check=True)

    def pull_with_a_conflict(self, **resolved):
        """`git pull` stops in app.py, which is then set to these values."""
        stumble(self.folder, "pull", "--no-rebase")
        change(self.folder, {"app.py": app(**resolved)})
        commit(self.folder, "Merge upstream")
