"""The last result for each entity and model."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE probes_results (
            entity TEXT NOT NULL, model TEXT NOT NULL, result TEXT NOT NULL,
            threads TEXT NOT NULL, -- those that it was learnt from or tested on
            windows TEXT NOT NULL, -- the cluster that each had, by the id of its first event
            directions BLOB NOT NULL, -- an .npz file
            PRIMARY KEY (entity, model)
        )
    """)


def downgrade() -> None:
    op.drop_table("probes_results")
