"""Downtime with a migration, beside the careful script's."""

from collections.abc import Iterator
from pathlib import Path

from peers.client import downtime, medians, write
from peers.ledger import Upstream, fill
from peers.operators import LychD, Script
from peers.rows import Row

MEGABYTES = 10


def measure(root: Path, runs: int) -> Iterator[Row]:
    upstream = Upstream(root, extensions=2, cases=4)
    with LychD(root, upstream) as lychd, Script(root, upstream) as script:

        def update(operator):
            operator.verdict()
            write(operator.port)
            return downtime(operator.port, operator.switch, upstream.number)

        def run():
            upstream.release(migration=True)
            return update(lychd), update(script)

        for operator in (lychd, script):
            fill(operator.database, MEGABYTES)
        ours, theirs = medians(runs, run)
    yield Row(f"downtime with a migration, {MEGABYTES} MB", ours, "the script", theirs, 1 / 3)
