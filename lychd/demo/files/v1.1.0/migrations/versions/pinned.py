from alembic import op

revision = "pinned"
down_revision = "notes"


def upgrade():
    op.execute("ALTER TABLE notes ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0")


def downgrade():
    op.execute("ALTER TABLE notes DROP COLUMN pinned")
