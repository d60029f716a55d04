"""The journal's schema, kept by Alembic."""

import threading
from pathlib import Path

import sqlalchemy
from alembic import command
from alembic.config import Config

ALEMBIC = threading.Lock()  # it keeps what it is doing in globals


def upgrade(path: Path) -> None:
    config = Config()
    config.set_main_option("script_location", "lychd.journal:migrations")
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(path)))
    with ALEMBIC, engine.begin() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would commit each CREATE alone
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    engine.dispose()
