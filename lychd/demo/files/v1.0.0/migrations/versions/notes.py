from alembic import op

revision = "notes"
down_revision = None


def upgrade():
    op.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)")


def downgrade():
    op.execute("DROP TABLE notes")
