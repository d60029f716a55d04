"""Revisions, the newest of each block, and the edits that wait for consent."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute(
        """CREATE TABLE scaffold_revisions (
            entity TEXT NOT NULL, name TEXT NOT NULL, revision INTEGER NOT NULL,
            kind TEXT NOT NULL, protection TEXT NOT NULL, position REAL NOT NULL,
            text TEXT NOT NULL, removed INTEGER NOT NULL, author TEXT NOT NULL,
            reason TEXT NOT NULL, key TEXT NOT NULL, threads TEXT NOT NULL,
            time TEXT NOT NULL, entry INTEGER NOT NULL,
            PRIMARY KEY (entity, name, revision)
        )"""
    )
    op.execute("CREATE INDEX scaffold_keys ON scaffold_revisions (entity, key)")
    op.execute(
        """CREATE TABLE scaffold_blocks (
            entity TEXT NOT NULL, name TEXT NOT NULL, revision INTEGER NOT NULL,
            PRIMARY KEY (entity, name)
        )"""
    )
    op.execute(
        """CREATE TABLE scaffold_proposals (
            entity TEXT NOT NULL, key TEXT NOT NULL, name TEXT NOT NULL, block TEXT NOT NULL,
            thread TEXT NOT NULL, state TEXT NOT NULL, entry INTEGER NOT NULL,
            PRIMARY KEY (entity, key)
        )"""
    )


def downgrade() -> None:
    for table in ("proposals", "blocks", "revisions"):
        op.drop_table(f"scaffold_{table}")
