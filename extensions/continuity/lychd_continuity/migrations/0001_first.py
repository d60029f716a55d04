"""The model's recent answers to the battery, and what each entity's last check found."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE continuity_answers (
            entity TEXT NOT NULL,
            request TEXT NOT NULL, -- a digest, with the model's name
            text TEXT NOT NULL, time REAL NOT NULL,
            PRIMARY KEY (entity, request)
        )
    """)
    op.execute("""
        CREATE TABLE continuity_checks (
            entity TEXT PRIMARY KEY, cycle INTEGER NOT NULL, findings TEXT NOT NULL
        )
    """)


def downgrade() -> None:
    op.drop_table("continuity_answers")
    op.drop_table("continuity_checks")
