"""How long the commands take that have nothing to do, in a home with nine repositories."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from peers.ledger import Upstream, call
from peers.operators import LYCHD, LychD, seconds
from peers.rows import Row

PEER = "`import sqlalchemy.orm`"
TARGETS = {"`status`": 1, "`evolve` with nothing new": 2}


def measure(root: Path, runs: int) -> Iterator[Row]:
    # An installed LychD has its bytecode, as SQLAlchemy has; an editable one must write it.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with LychD(root, Upstream(root)) as lychd:
        commands = {
            PEER: [sys.executable, "-c", "import sqlalchemy.orm"],
            "`status`": [LYCHD, "--home", lychd.home, "status"],
            "`evolve` with nothing new": [LYCHD, "--home", lychd.home, "evolve"],
        }
        rounds = [
            {what: seconds(call, *argv, env=env) for what, argv in commands.items()}
            for _ in range(1 + 3 * runs)  # they are short, so there is time for more
        ]
    times = {what: median(one[what] for one in rounds[1:]) for what in commands}
    for what, target in TARGETS.items():
        yield Row(what, times[what], PEER, times[PEER], target)
