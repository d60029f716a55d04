"""A client of PostgreSQL that connects, writes and leaves while nobody looks."""

from pathlib import Path

import pytest

from crashes import FORWARD, rig_on
from sites import ONE_WAY

pytestmark = pytest.mark.slow
NAMES = "SELECT name FROM items"


@pytest.mark.parametrize("database", ["postgresql", "postgresql-dump"])
def test_no_restore_destroys_its_write(database, tmp_path):
    with rig_on(database, tmp_path) as rig:
        site = rig.start(ONE_WAY).site
        site.candidate()
        rig.remember("waiting")
        # Where it passes for the migration's own write; and after the very last look.
        for point in ("switch.migrate.do.before", "restore.before"):
            rig.rewind("waiting").arm([point], FORWARD[-1:])

            def write(*_):
                site.sql("INSERT INTO items (name) VALUES ('by cron')")

            assert rig.run("approve", at_point=write) == 5

            assert rig.check() == "old"
            said, kept = rig.log.read_text(), []
            for folder in rig.latest.displaced:
                kept += site.saved_sql(NAMES, Path(folder))
                site.cluster.sql("DROP DATABASE IF EXISTS looked_at")
            for name in site.cluster.databases():
                kept += site.cluster.sql(NAMES, name) if f"is kept as {name}" in said else []
            assert ("by cron",) in kept, said
