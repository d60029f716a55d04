"""What the entity wrote into free blocks from a forgotten thread. The revisions stay, emptied."""

import json
from sqlite3 import Connection

from lychd.api import Context
from lychd_scaffold import store

REASON = "Forgotten."


def forget(context: Context, db: Connection, entity: str, thread: str | None) -> None:
    clean: dict[str, tuple[str, str]] = {}  # of each block, its last text without that thread
    touched = set()
    for block in store.history(db, entity):
        if block.threads and thread in (None, *block.threads):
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
        "WHERE entity = ? AND state != 'written' AND (thread = coalesce(?, thread) "
        "OR name IN (SELECT value FROM json_each(?)))",
        (entity, thread, json.dumps(sorted(touched))),
    )
