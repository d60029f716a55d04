"""Cycles, events, intents and facts."""

from alembic import op
from sqlalchemy import Boolean, Column, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "cycles",
        Column("id", Integer, primary_key=True),
        Column("state", Text, nullable=False, index=True),
        Column("settled", Boolean, nullable=False),
        Column("record", Text, nullable=False),
    )
    op.create_table(
        "events",
        Column("id", Integer, primary_key=True),
        Column("cycle", Integer),
        Column("time", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("text", Text, nullable=False),
    )
    op.create_table(
        "intents",
        Column("id", Integer, primary_key=True),
        Column("intent", Text, nullable=False),
        Column("receipt", Text, index=True),
    )
    op.create_table(
        "facts", Column("name", Text, primary_key=True), Column("value", Text, nullable=False)
    )
    op.execute("PRAGMA user_version = 1")
