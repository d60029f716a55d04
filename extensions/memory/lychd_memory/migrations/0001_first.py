"""The three layers: traces of events, the graph, and the top store."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE memory_progress (
            entity TEXT PRIMARY KEY, model TEXT NOT NULL,
            position INTEGER NOT NULL, -- of the last event that was looked at
            clock INTEGER NOT NULL, -- how many traces it has ever made: links decay by this
            edition TEXT NOT NULL, -- changes whenever a trace is deleted
            traces INTEGER NOT NULL -- how many there should be
        )
    """)
    op.execute("""
        CREATE TABLE memory_traces (
            position INTEGER PRIMARY KEY, entity TEXT NOT NULL, thread TEXT NOT NULL,
            speaker TEXT NOT NULL, time REAL, words INTEGER NOT NULL, cues INTEGER NOT NULL,
            terms BLOB NOT NULL, vector BLOB NOT NULL,
            stamp INTEGER NOT NULL -- tells it from one at the same position before a restore
        )
    """)
    op.execute("CREATE INDEX memory_traces_in_order ON memory_traces (entity)")
    op.execute("""
        CREATE TABLE memory_links (
            entity TEXT NOT NULL, source TEXT NOT NULL, target TEXT NOT NULL, thread TEXT NOT NULL,
            strength REAL NOT NULL, position INTEGER NOT NULL,
            PRIMARY KEY (entity, source, target, thread)
        )
    """)
    op.execute("CREATE INDEX memory_links_by_strength ON memory_links (entity, strength)")
    op.execute("""
        CREATE TABLE memory_top (
            entity TEXT NOT NULL, rank INTEGER NOT NULL, -- 0 is the summary, the rest are handles
            text TEXT NOT NULL, thread TEXT NOT NULL,
            PRIMARY KEY (entity, rank)
        )
    """)


def downgrade() -> None:
    for table in ("memory_progress", "memory_traces", "memory_links", "memory_top"):
        op.drop_table(table)
