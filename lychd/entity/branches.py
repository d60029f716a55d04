"""Run an extension's Alembic branch: the scripts in the folder `migrations` of its package."""

import json
from pathlib import Path

import sqlalchemy
from alembic.config import Config
from alembic.runtime.environment import EnvironmentContext
from alembic.script import ScriptDirectory

from lychd.journal.migrations import ALEMBIC
from lychd_base.errors import LychdError


def migrate(state: Path, extension: str, folder: Path, scripts: list[str], *, down: bool) -> None:
    """In one transaction, until exactly these scripts have run."""
    directory = ScriptDirectory(folder, version_locations=[str(folder)])
    revisions = [*directory.walk_revisions()]  # newest first
    wanted = [one.revision for one in revisions if Path(one.path).stem in scripts]
    engine = sqlalchemy.create_engine(
        sqlalchemy.URL.create("sqlite", database=str(state)), connect_args={"timeout": 60}
    )

    def steps(at: tuple[str, ...], _: object) -> object:
        if unknown := {*at} - {one.revision for one in revisions}:
            raise LychdError(f"Its state is at revision {min(unknown)}, which it does not have.")
        if not down:
            return directory._upgrade_revs(wanted[0], at)  # type: ignore[arg-type]
        return directory._downgrade_revs(wanted[0] if wanted else "base", at)  # type: ignore[arg-type]

    try:
        with (
            ALEMBIC,
            engine.begin() as db,
            EnvironmentContext(Config(), directory, fn=steps) as alembic,
        ):
            db.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would commit each CREATE alone
            alembic.configure(db, version_table=f"alembic_version_{extension}")
            alembic.run_migrations()
            db.exec_driver_sql(
                "INSERT INTO lychd_branches (extension, scripts) VALUES (?, ?) "
                "ON CONFLICT DO UPDATE SET scripts = excluded.scripts",
                (extension, json.dumps(scripts)),
            )
    finally:
        engine.dispose()
