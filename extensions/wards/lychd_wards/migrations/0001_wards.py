"""The versions of wards, what candidates would do away with, and the use of budgets."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "wards",
        Column("key", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("name", "text")),
        Column("in_force", Boolean, nullable=False),
    )
    op.create_table(
        "wards_proposed",
        Column("cycle", Integer, primary_key=True),
        Column("keys", Text, nullable=False),
    )
    op.create_table(
        "wards_used",
        *(Column(name, Text, nullable=False) for name in ("entity", "counts", "name")),
        Column("amount", Integer, nullable=False),
        Column("time", Float, nullable=False),
        Column("until", Float, nullable=False, index=True),
    )
    op.create_index("wards_used_by", "wards_used", ["entity", "counts", "name", "time", "amount"])


def downgrade() -> None:
    for table in ("wards", "wards_proposed", "wards_used"):
        op.drop_table(table)
