"""Windows, the vectors of their texts, clusters and labels."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE tracker_entities (
            entity TEXT PRIMARY KEY,
            stamp INTEGER NOT NULL DEFAULT 0, -- grows with each change
            made_with TEXT NOT NULL DEFAULT '', -- the settings behind its windows and vectors
            position INTEGER NOT NULL DEFAULT 0, -- of the last event that was read
            basis TEXT NOT NULL DEFAULT '',
            reviewed INTEGER NOT NULL DEFAULT 0, -- the last window of the last review
            due INTEGER NOT NULL DEFAULT 0, -- how many windows call for the next
            ids INTEGER NOT NULL DEFAULT 0 -- how many have been given out
        )
    """)
    op.execute("CREATE TABLE tracker_models (entity TEXT PRIMARY KEY, model BLOB NOT NULL)")
    op.execute("""
        CREATE TABLE tracker_windows (
            start INTEGER PRIMARY KEY, entity TEXT NOT NULL, thread TEXT NOT NULL,
            facts TEXT NOT NULL, prompt TEXT NOT NULL, reply TEXT NOT NULL, manner BLOB,
            is_baseline INTEGER NOT NULL, is_placed INTEGER NOT NULL,
            cluster INTEGER, on_arrival INTEGER,
            fit REAL NOT NULL DEFAULT 0, is_default INTEGER NOT NULL DEFAULT 0
        )
    """)
    op.execute("CREATE INDEX tracker_windows_by_thread ON tracker_windows (entity, thread)")
    op.execute("CREATE INDEX tracker_windows_by_fit ON tracker_windows (entity, cluster, fit)")
    op.execute("CREATE INDEX tracker_windows_new ON tracker_windows (entity) WHERE NOT is_placed")
    op.execute("""
        CREATE TABLE tracker_vectors (
            entity TEXT NOT NULL, digest TEXT NOT NULL, vector BLOB NOT NULL,
            PRIMARY KEY (entity, digest)
        )
    """)
    op.execute("""
        CREATE TABLE tracker_clusters (
            entity TEXT NOT NULL, cluster INTEGER NOT NULL,
            token TEXT NOT NULL, -- after a restore, the same id may go to another cluster
            topic REAL, traits TEXT NOT NULL DEFAULT '',
            PRIMARY KEY (entity, cluster)
        )
    """)
    op.execute("""
        CREATE TABLE tracker_labels (
            entry INTEGER PRIMARY KEY, entity TEXT NOT NULL, token TEXT NOT NULL,
            time TEXT NOT NULL, level INTEGER NOT NULL,
            words TEXT NOT NULL, worded_by TEXT NOT NULL, why TEXT NOT NULL
        )
    """)
    op.execute("""
        CREATE TABLE tracker_proposals (
            request TEXT PRIMARY KEY, entity TEXT NOT NULL, cluster INTEGER NOT NULL,
            label TEXT NOT NULL
        )
    """)


def downgrade() -> None:
    for table in ("entities", "models", "windows", "vectors", "clusters", "labels", "proposals"):
        op.drop_table(f"tracker_{table}")
