"""Run migrations/N.sql up to the newest, or the parts after `-- down` back to a given one."""

import sys
from pathlib import Path

from shop import connect


def migrate(wanted=None):
    steps = [path.read_text().split("-- down") for path in sorted(Path("migrations").glob("*.sql"))]
    wanted = len(steps) if wanted is None else wanted
    with connect() as database:
        database.execute("PRAGMA journal_mode = WAL")
        (at,) = database.execute("PRAGMA user_version").fetchone()
        for number in range(at, wanted):
            database.executescript(f"{steps[number][0]}; PRAGMA user_version = {number + 1}")
        for number in range(at, wanted, -1):
            database.executescript(f"{steps[number - 1][1]}; PRAGMA user_version = {number - 1}")


if __name__ == "__main__":
    migrate(*map(int, sys.argv[1:]))
