"""What a power cut could take, worked out from the system calls that LychD really makes."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from sites import ADD_COLOUR, change, commit, git

pytestmark = pytest.mark.slow
CALLS = (
    "fsync,fdatasync,syncfs,write,pwrite64,sendfile,copy_file_range,openat,"
    "/^(rename|unlink|mkdir|rmdir|symlink)"
)
# A name, perhaps after the folder that it is relative to; or an open file.
PATH = re.compile(r'(?:<([^>]*)>, )?"([^"]+)"|<(/[^>]*)>')
UNNEEDED = re.compile(r"-shm$|__pycache__")
SIDE_FILES = ("-wal", "-journal")  # even a reader makes and removes these


def traced(site, *commands):
    """Yields each call that succeeded, with its paths. The Reactor is among those traced."""
    script = " && ".join(f"({shlex.join(site.argv(*one))} || [ $? = 3 ])" for one in commands)
    options = ["-f", "--seccomp-bpf", "-qq", "-z", "-y", "-s0", "-e", f"trace={CALLS}"]
    log = site.root / "calls"
    subprocess.run(["strace", *options, "-o", log, "sh", "-c", script], env=site.env, check=True)
    for line in log.read_text(errors="replace").splitlines():
        if not (found := re.match(r"\d+ +(\w+)\((.*)\) += ", line)):
            continue
        call, arguments = found.groups()
        paths = [
            os.path.normpath(opened or os.path.join(folder, name))
            for folder, name, opened in PATH.findall(arguments)
        ]
        if paths and (call != "openat" or "O_CREAT" in arguments):
            yield call, paths


class Disk:
    """A file is at risk from a write until it is synced; a folder, from a change of its names."""

    def __init__(self, home):
        self.at_risk, self.present = set(), {str(path) for path in home.rglob("*")}

    def below(self, *roots):
        starts = tuple(f"{root}/" for root in roots)
        return {path for path in self.at_risk if f"{path}/".startswith(starts)}

    def apply(self, call, paths):
        if call == "syncfs":
            self.at_risk.clear()
        elif call in ("fsync", "fdatasync"):
            self.at_risk.discard(paths[0])
        elif UNNEEDED.search(paths[-1]) or (call == "openat" and paths[0] in self.present):
            return
        elif call in ("write", "pwrite64", "sendfile", "copy_file_range"):
            self.at_risk.add(paths[call == "copy_file_range"])
        else:
            if call.startswith(("rename", "unlink", "rmdir")):
                self.present.discard(paths[0])
                self.at_risk -= (gone := self.below(paths[0]))
                if call.startswith("rename"):
                    self.present.add(paths[1])
                    self.at_risk |= {path.replace(paths[0], paths[1], 1) for path in gone}
            if not paths[-1].endswith(SIDE_FILES):
                self.at_risk.add(os.path.dirname(paths[-1]))


def replay(site, calls, needed, at_last=()):
    """Returns what was published. Nothing that is `needed` may be at risk at a journal's commit."""
    disk, published, commits, at_risk = Disk(site.home), set(), 0, None
    for call, paths in calls:
        if call.startswith("rename") and paths[0].endswith(".lychd-partial"):
            name = os.path.relpath(paths[1], site.home)
            if not re.match(r"tomb/|snapshots/\.?anchor|\.\.", name):
                assert not disk.below(paths[0]), name
                published.add(name)
        if call in ("fsync", "fdatasync") and paths[0].endswith("journal.db-wal"):
            assert not disk.below(*(site.home / name for name in needed)), published
            commits += 1
        if call == "pwrite64" and paths[0].endswith("journal.db-wal"):
            at_risk = disk.below(*(site.home / name for name in at_last))
        disk.apply(call, paths)
    assert commits > 5
    assert at_risk == set()  # when the journal was last written to
    return published


def test_the_journal_is_never_ahead_of_the_disk_and_no_name_ahead_of_its_contents(site):
    checkout = site.root / "checkout"
    git(site.root, "clone", site.upstream, checkout)
    commit(checkout, "My change", {"mine.py": ""})
    change(checkout, {"var/lib/state/count": "1", ".git/info/exclude": "var"})
    variables = {"DATABASE_URL": "sqlite:///shop.db"}
    subprocess.run([sys.executable, "migrate.py"], cwd=checkout, env=variables, check=True)
    migrate = "python migrate.py && echo 2 > var/lib/state/count"
    codex = site.codex(
        body={"test": ""}, phylactery={"also": ["var/lib/state"], "migrate": migrate}
    )
    site.lychd("init", "--adopt", checkout, "--codex", codex)
    site.release({"migrations/2.sql": f"PRAGMA synchronous = OFF; {ADD_COLOUR}"})
    needed = ["data", "snapshots", "crypt"]

    assert "data/shop.db" in replay(site, traced(site, ["up"], ["down"]), needed)
    waiting = replay(site, traced(site, ["evolve"]), [], at_last=["crypt/generations/2"])
    assert "crypt/generations/2/manifest.json" in waiting
    assert replay(site, traced(site, ["approve"], ["rollback"]), needed) >= {
        "snapshots/save-point-2",
        "crypt/current",
        "snapshots/displaced-3",
        "data/shop.db",
    }
