"""Time each command on the demo's daemon, as it is or made larger. Prints a Markdown table."""

import argparse
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from lychd.demo.story import FILES

GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@localhost"]


def git(folder, *args):
    subprocess.run([*GIT, *args], cwd=folder, check=True, capture_output=True)


def commit_many(folder, count, prefix):
    for number in range(count):
        (folder / f"{prefix}-{number % 50}.txt").write_text(f"{number}\n")
        git(folder, "add", f"{prefix}-{number % 50}.txt")
        git(folder, "commit", "-m", f"{prefix} {number}")


def add_import(folder, name):
    path = folder / "notes/store.py"
    path.write_text(
        path.read_text().replace("import closing", f"import closing, closing as {name}")
    )
    git(folder, "commit", "--all", "-m", f"Import {name}")


def measure(root, options):
    upstream, checkout, home = root / "upstream", root / "checkout", root / "home"

    def timed(label, *args, code=0):
        began = time.perf_counter()
        argv = [sys.executable, "-m", "lychd", "--home", home, *args]
        done = subprocess.run(argv, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        print(f"| {label} | {time.perf_counter() - began:.2f} s |", flush=True)

    shutil.copytree(FILES / "v1.0.0", upstream)
    if options.tree:
        shutil.copytree(options.tree, upstream / "vendor")
    git(upstream, "init", "--initial-branch=main")
    git(upstream, "add", "--all")
    git(upstream, "commit", "-m", "Begin")
    git(root, "clone", upstream, checkout)
    commit_many(checkout, options.local_commits, "local")
    (checkout / ".env").write_text("A=1\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (root / "codex.toml").write_text(
        f'[body]\nhealth = "http://127.0.0.1:{port}/"\nprobation = 0\ntest = "pytest tests"\n'
        f"env.PORT = {port}\n"
    )
    timed("`init --adopt`", "init", "--adopt", checkout, "--codex", root / "codex.toml")
    try:
        timed("`up`, the first", "up")
        with closing(sqlite3.connect(home / "data/notes.db")) as database, database:
            database.execute("CREATE TABLE filler (id INTEGER PRIMARY KEY, text TEXT, n INTEGER)")
            rows = ((f"{number:0100}", number) for number in range(options.rows))
            database.executemany("INSERT INTO filler (text, n) VALUES (?, ?)", rows)
        timed("`status`", "status")
        timed("`evolve`, nothing new", "evolve")
        commit_many(upstream, options.upstream_commits, "upstream")
        timed("`evolve`, no migration", "evolve", code=3)
        timed("`approve`, no migration", "approve")
        for number in range(options.conflicts):
            add_import(home / "crypt/core", f"local_{number}")
        add_import(upstream, "upstream")
        timed("`evolve`, with conflicts", "evolve", code=3)
        timed("`approve` of that", "approve")
        shutil.copytree(FILES / "v1.1.0", upstream, dirs_exist_ok=True)
        git(upstream, "add", "--all")
        git(upstream, "commit", "-m", "Migrate")
        timed("`evolve`, with a migration", "evolve", code=3)
        timed("`show --diff`", "show", "--diff")
        timed("`approve`, with a migration", "approve")
        timed("`rollback` of that", "rollback")
        timed("`gc`", "gc")
        timed("`eject`", "eject", root / "ejected")
    finally:
        timed("`down`", "down")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tree", type=Path, help="a folder to add to upstream's repository")
    parser.add_argument("--local-commits", type=int, default=2)
    parser.add_argument("--upstream-commits", type=int, default=5)
    parser.add_argument("--conflicts", type=int, default=1, help="local commits that conflict")
    parser.add_argument("--rows", type=int, default=100)
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args())
