"""Time each command on the demo's daemon, as it is and made larger. Prints a Markdown table.

Memory is the peak of the largest single process that the command waited for, itself included.
"""

import argparse
import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from peers.ledger import GIT, call, commit, free_port

from lychd_base import removing

FILES = Path(__file__).parents[1] / "lychd/demo/files"


class Size(NamedTuple):
    share: float  # of the files of `--tree`
    local_commits: int
    conflicts: int  # further local commits, each of which conflicts
    upstream_commits: int
    extensions: int
    cycles: int
    rows: int


SIZES = {
    "small": Size(0, 2, 1, 5, 0, 0, 100),
    "tenth": Size(0.1, 20, 2, 100, 3, 100, 100_000),
    "large": Size(1, 200, 20, 1000, 30, 1000, 1_000_000),
}


def begin(folder):
    call(*GIT, "init", "--initial-branch=main", cwd=folder)
    commit(folder, "Begin")


def commit_many(folder, count, prefix):
    for number in range(count):
        (folder / (name := f"{prefix}-{number % 50}.txt")).write_text(f"{number}\n")
        call(*GIT, "add", name, cwd=folder)
        call(*GIT, "commit", "-m", f"{prefix} {number}", cwd=folder)


def add_import(folder, name):
    path = folder / "notes/store.py"
    path.write_text(
        path.read_text().replace("import closing", f"import closing, closing as {name}")
    )
    commit(folder, f"Import {name}")


def add_tree(tree, folder, share):
    paths = sorted(path for path in tree.rglob("*") if path.is_file()) if share else []
    for path in paths[:: round(1 / (share or 1))]:
        (target := folder / path.relative_to(tree)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)


def extension(folder):
    folder.mkdir()
    (folder / f"{folder.name}.py").write_text("from notes import store\n")
    test = f"import {folder.name}\n\n\ndef test_it():\n    assert {folder.name}.store\n"
    (folder / f"test_{folder.name}.py").write_text(test)
    begin(folder)
    return folder


def add_rows(database, count):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE filler (id INTEGER PRIMARY KEY, text TEXT, n INTEGER)")
        rows = ((f"{number:0100}", number) for number in range(count))
        connection.executemany("INSERT INTO filler (text, n) VALUES (?, ?)", rows)


def add_cycles(journal, count):
    """Copies of the last cycle and its events, each for another release that came to nothing."""
    with closing(sqlite3.connect(journal)) as connection, connection:
        last, text = connection.execute("SELECT max(id), record FROM cycles").fetchone()
        for number in range(last + 1, last + 1 + count):
            other = hashlib.sha1(b"%d" % number).hexdigest()
            state = ("denied", "rejected", "stale")[number % 3]
            cycle = json.loads(text) | {"id": number, "state": state, "consent": ""}
            cycle["repositories"]["core"]["target"] = cycle["inputs"] = cycle["content"] = other
            row = (number, state, json.dumps(cycle))
            connection.execute("INSERT INTO cycles VALUES (?, ?, 1, ?)", row)
            events = "SELECT NULL, ?, time, name, text FROM events WHERE cycle = ?"
            connection.execute(f"INSERT INTO events {events}", (number, last))


def measure(root, size, tree):
    upstream, checkout, home, found = root / "upstream", root / "checkout", root / "home", {}

    def timed(label, *args, code=0):
        argv = [sys.executable, "-m", "lychd", "--home", home, *args]
        with tempfile.TemporaryFile("w+") as said:
            began = time.perf_counter()
            process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=said, stderr=said)
            _, status, usage = os.wait4(process.pid, 0)
            found[label] = f"{time.perf_counter() - began:.2f} s, {usage.ru_maxrss / 1000:.0f} MB"
            process.returncode = os.waitstatus_to_exitcode(status)
            said.seek(0)
            assert code in (None, process.returncode), said.read()
        print(f"{label}: {found[label]}", file=sys.stderr)

    shutil.copytree(FILES / "v1.0.0", upstream)
    add_tree(tree, upstream / "vendor", size.share)
    begin(upstream)
    call(*GIT, "clone", upstream, checkout)
    commit_many(checkout, size.local_commits, "local")
    (checkout / ".env").write_text("A=1\n")
    port, plugins = free_port(), [extension(root / f"plugin{n}") for n in range(size.extensions)]
    (root / "codex.toml").write_text(
        f'[body]\nhealth = "http://127.0.0.1:{port}/"\nprobation = 0\ntest = "pytest tests"\n'
        f"env.PORT = {port}\n" + "".join(f'[extensions.{p.name}]\nurl = "{p}"\n' for p in plugins)
    )
    timed("`init --adopt`", "init", "--adopt", checkout, "--codex", root / "codex.toml")
    try:
        timed("`up`, the first", "up")
        add_rows(home / "data/notes.db", size.rows)
        commit_many(upstream, size.upstream_commits, "upstream")
        timed("`evolve --dry-run`", "evolve", "--dry-run")
        timed("`evolve`, no migration", "evolve", code=3)
        timed("`approve`, no migration", "approve")
        add_cycles(home / "journal.db", size.cycles)
        timed("`evolve`, nothing new, after that", "evolve")
        timed("`evolve`, nothing new, again", "evolve")
        for command in ("status", "log", "logs", "run -- true", "extension list", "schema"):
            timed(f"`{command}`", *command.split())
        timed("`--help`", "--help")
        timed("`doctor`", "doctor", code=None)  # it may find fault with this host
        timed("`extension add`", "extension", "add", extension(root / "another"))
        timed("`extension remove`", "extension", "remove", "another")
        for number in range(size.conflicts):
            add_import(home / "crypt/core", f"local_{number}")
        add_import(upstream, "upstream")
        timed("`evolve`, with conflicts", "evolve", code=3)
        timed("`approve` of that", "approve")
        shutil.copytree(FILES / "v1.1.0", upstream, dirs_exist_ok=True)
        commit(upstream, "Migrate")
        timed("`evolve`, with a migration", "evolve", code=3)
        timed("`show`", "show")
        timed("`show --diff`", "show", "--diff")
        timed("`deny`", "deny")
        timed("`evolve --retry`", "evolve", "--retry", code=3)
        timed("`approve`, with a migration", "approve")
        timed("`rollback` of that", "rollback")
        (upstream / "tests/test_failing.py").write_text("def test_it():\n    assert False\n")
        commit(upstream, "Fail")
        timed("`evolve`, rejected", "evolve", code=4)
        timed("`known-failures`", "known-failures")
        timed("`resolve`, to open it", "resolve")
        timed("`deny`, to give that up", "deny")
        timed("`gc`", "gc")
        timed("`eject`", "eject", root / "ejected")
    finally:
        timed("`down`", "down")
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tree", type=Path, help="a large project; without it, only `small` runs")
    parser.add_argument("--only", nargs="+", choices=SIZES)
    options, columns = parser.parse_args(), {}
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed LychD has its bytecode
    names = options.only or (SIZES if options.tree else ["small"])
    if not options.tree and names != ["small"]:
        parser.error("the larger sizes need --tree")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            columns[name] = measure(Path(scratch), SIZES[name], options.tree)
            removing.remove(Path(scratch))
    print(
        f"| Command | {' | '.join(map(str.title, columns))} |\n"
        + "| --- " * len(columns)
        + "| --- |"
    )
    for label in columns[name]:
        print(f"| {label} | {' | '.join(column[label] for column in columns.values())} |")
