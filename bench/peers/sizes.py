"""What must take no longer with a large database than with a small one."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from peers.client import EVERY, downtime, medians, write
from peers.ledger import Upstream, fill
from peers.operators import LychD
from peers.rows import Row

SMALL, LARGE = 10, 1000  # MB
SAME = 1.2  # as far as two such timings can be told apart


def watch(lychd, seen, done):
    """When each thing that the Reactor tells first shows in the journal."""
    with closing(sqlite3.connect(lychd.home / "journal.db")) as journal:
        query = "SELECT text FROM events WHERE cycle > ?"
        (before,) = journal.execute("SELECT max(id) FROM cycles").fetchone()
        while not done.wait(EVERY / 4):
            for (text,) in journal.execute(query, [before]).fetchall():
                seen.setdefault(text.split()[0], time.perf_counter())


def roll_back(lychd, number):
    """Its downtime, and the part of that from the swap's beginning to the old code's start."""
    seen, done = {}, threading.Event()
    (thread := threading.Thread(target=watch, args=[lychd, seen, done])).start()
    try:
        gap = downtime(lychd.port, partial(lychd.call, "rollback"), number)
    finally:
        done.set()
        thread.join()
    return gap, seen["starting"] - seen["swapping"]


def at_size(root, megabytes, runs):
    root.mkdir()
    upstream = Upstream(root, extensions=0, cases=1)
    with LychD(root, upstream) as lychd:
        empty, full = (shutil.copy(lychd.database, root / name) for name in ("empty", "full"))
        fill(full, megabytes)

        def offer(*, migration):
            """The rehearsal is not timed here, so it gets an empty database."""
            shutil.copyfile(empty, lychd.database)  # no request is under way
            lychd.call("gc", "--keep", "1")
            upstream.release(migration=migration)
            lychd.verdict()
            shutil.copyfile(full, lychd.database)
            write(lychd.port)

        def update():
            offer(migration=False)
            return [downtime(lychd.port, lychd.switch, upstream.number)]

        (plain,) = medians(runs, update)
        running = upstream.number
        offer(migration=True)
        migrating = downtime(lychd.port, lychd.switch, upstream.number)
        return plain, migrating, *roll_back(lychd, running)


def measure(root: Path, runs: int) -> Iterator[Row]:
    small, large = (at_size(root / str(size), size, runs) for size in (SMALL, LARGE))
    targets = {
        "downtime without a migration": SAME,
        "downtime with a migration (one run)": None,
        "downtime of its rollback (one run)": None,
        "of that, swapping the Save Point in": SAME,
    }
    for (what, target), ours, theirs in zip(targets.items(), large, small, strict=True):
        yield Row(f"{what}, 1 GB", ours, f"at {SMALL} MB", theirs, target)
