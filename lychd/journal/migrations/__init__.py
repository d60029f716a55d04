"""The journal's schema, kept by Alembic."""

from pathlib import Path

import sqlalchemy
from alembic import command
from alembic.config import Config


def upgrade(path: Path) -> None:
    config = Config()
    config.set_main_option("script_location", "lychd.journal:migrations")
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(path)))
    with engine.begin() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would commit each CREATE alone
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    engine.dispose()
