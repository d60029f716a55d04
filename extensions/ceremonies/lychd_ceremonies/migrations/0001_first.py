"""The record of runs, and how far each schedule has got."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute(
        """CREATE TABLE ceremonies_runs (
            number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, entity TEXT NOT NULL,
            ceremony TEXT NOT NULL, state TEXT NOT NULL, record TEXT NOT NULL
        )"""
    )
    op.execute("CREATE INDEX ceremonies_states ON ceremonies_runs (state)")
    op.execute(
        """CREATE TABLE ceremonies_clocks (
            entity TEXT NOT NULL, ceremony TEXT NOT NULL, schedule TEXT NOT NULL,
            reached REAL NOT NULL, PRIMARY KEY (entity, ceremony)
        )"""
    )


def downgrade() -> None:
    op.drop_table("ceremonies_clocks")
    op.drop_table("ceremonies_runs")
