"""Time saving, restoring and updating a body on PostgreSQL. The method of docs/postgresql.md."""

import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from clusters import Cluster, PostgresSite
from lychd_snapshots.snapshot import Snapshot
from sites import ADD_COLOUR

FILL = """CREATE TABLE orders (id bigint PRIMARY KEY, at timestamptz, cents int, note text);
    INSERT INTO orders SELECT n, now(), n % 9973, repeat(md5(n::text), 4)
    FROM generate_series(1, {}) n"""


def measure(rows, runs, folder):
    seconds = defaultdict(list)

    @contextmanager
    def timed(what):
        began = time.monotonic()
        yield
        seconds[what].append(time.monotonic() - began)

    with (
        closing(Cluster("-c", "fsync=on")) as cluster,
        closing(PostgresSite(folder, cluster)) as site,
    ):
        site.start().sql(FILL.format(rows))
        cluster.sql("VACUUM ANALYZE", "shop")
        stores = {site.store: cluster.server()}
        print(f"{rows} rows, {cluster.server().size() / 1e6:.0f} MB")
        for run in range(runs):
            site.release({f"migrations/{run + 2}.sql": ADD_COLOUR.replace("colour", f"c{run}")})
            with timed("evolve, with a migration"):
                site.candidate()
            with timed("approve"):
                record = site.lychd("approve")["record"]
            seconds["of which the body is down"].append(record["downtime"])
        site.lychd("down")
        for way in ("clone", "dump") * runs:
            snapshot = Snapshot(folder / "snapshot")
            with timed(f"save by {way}"):
                snapshot.take(stores, clone=way == "clone")
            with timed(f"restore by {way}"):
                snapshot.restore(stores)
            snapshot.drop(stores)
    for what, found in seconds.items():
        print(f"  {what}: {statistics.median(found):.2f} s ({min(found):.2f}-{max(found):.2f})")


if __name__ == "__main__":
    for count in (1000, 450_000):
        with tempfile.TemporaryDirectory() as scratch:
            measure(count, int(sys.argv[1]) if sys.argv[1:] else 3, Path(scratch))
        print(f"  load average: {os.getloadavg()[0]:.1f}")
