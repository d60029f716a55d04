"""What extensions keep for good, and what they ask of the Magus."""

from alembic import op
from sqlalchemy import Boolean, Column, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "entries",
        Column("id", Integer, primary_key=True),
        Column("extension", Text, nullable=False, index=True),
        *(Column(name, Text, nullable=False) for name in ("time", "kind", "data")),
    )
    texts = ("time", "extension", "key", "entity", "thread", "question", "detail", "state")
    op.create_table(
        "requests",
        Column("id", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in texts),
        Column("reason", Text, nullable=False, server_default=""),
        Column("told", Boolean, nullable=False, server_default="0"),
        Column("spent", Boolean, nullable=False, server_default="0", index=True),
    )
