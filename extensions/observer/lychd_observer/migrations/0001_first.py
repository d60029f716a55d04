"""The events, their threads, and a count of how many events there should be."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE observer_events (
            position INTEGER PRIMARY KEY AUTOINCREMENT,
            entity TEXT NOT NULL, id TEXT NOT NULL, thread TEXT NOT NULL,
            role TEXT NOT NULL, text TEXT NOT NULL, speaker TEXT NOT NULL, kind TEXT NOT NULL,
            time REAL, data TEXT NOT NULL, checksum INTEGER NOT NULL,
            UNIQUE (entity, id)
        )
    """)
    op.execute("CREATE INDEX observer_events_in_order ON observer_events (entity)")
    op.execute("CREATE INDEX observer_events_by_thread ON observer_events (entity, thread)")
    op.execute("""
        CREATE TABLE observer_threads (
            entity TEXT NOT NULL, thread TEXT NOT NULL, private INTEGER NOT NULL,
            live TEXT NOT NULL DEFAULT '{}', -- what the gateway last saw of it
            waiting_since REAL, -- its last call, until a silence has been recorded
            PRIMARY KEY (entity, thread)
        )
    """)
    op.execute("""
        CREATE INDEX observer_threads_waiting ON observer_threads (waiting_since)
        WHERE waiting_since IS NOT NULL
    """)
    op.execute("CREATE INDEX observer_threads_private ON observer_threads (entity) WHERE private")
    op.execute("CREATE TABLE observer_count (one INTEGER PRIMARY KEY, events INTEGER NOT NULL)")


def downgrade() -> None:
    for table in ("observer_events", "observer_threads", "observer_count"):
        op.drop_table(table)
