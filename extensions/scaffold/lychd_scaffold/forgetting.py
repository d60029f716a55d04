"""What the entity wrote into free blocks from a forgotten thread. The revisions stay, emptied."""

import json
from sqlite3 import Connection

from lychd.api import Context
from lychd_scaffold import proposals, store
from lychd_scaffold.blocks import ANY_THREAD

REASON = "Forgotten."


def forget(context: Context, db: Connection, entity: str, thread: str | None) -> None:
    clean: dict[str, tuple[str, str]] = {}  # of each block, its last text without that thread
    touched = set()
    for block in store.history(db, entity):
        if block.threads and (thread is None or {thread, ANY_THREAD} & {*block.threads}):
            touched.add(block.name)
            db.execute(
                "UPDATE scaffold_revisions SET text = ?, threads = ?, reason = ? "
                "WHERE entity = ? AND name = ? AND revision = ?",
                (*clean.get(block.name, ("", "[]")), REASON, entity, block.name, block.revision),
            )
        else:
            clean[block.name] = (block.text, json.dumps(block.threads))
    db.execute(
        "UPDATE scaffold_proposals SET block = '', state = 'forgotten' "
        "WHERE entity = ? AND state != 'written' AND (thread IN (coalesce(?, thread), ?) "
        "OR name IN (SELECT value FROM json_each(?)))",
        (entity, thread, ANY_THREAD, json.dumps(sorted(touched))),
    )
    proposals.withdraw_stale(context, db)
