"""Take out what the entity wrote from a forgotten thread, unless the Magus has adopted it."""

import json
from dataclasses import asdict, replace
from sqlite3 import Connection

from lychd.api import Context
from lychd_scaffold import proposals, store
from lychd_scaffold.blocks import ANY_THREAD, Block


def forget(context: Context, db: Connection, entity: str, thread: str | None) -> None:
    """Each revision stays, with the last text that its block had without that thread."""

    def is_from_it(*threads: str) -> bool:
        return any(thread is None or one in (thread, ANY_THREAD) for one in threads)

    clean: dict[str, Block] = {}
    touched = set()
    for block in store.history(db, entity):
        if is_from_it(*block.threads):
            last = clean.get(block.name, Block(entity, block.name))
            _put(context, db, replace(block, text=last.text, threads=last.threads))
            touched.add(block.name)
        else:
            clean[block.name] = block
    for row in db.execute("SELECT * FROM scaffold_proposals WHERE entity = ?", [entity]).fetchall():
        if row["state"] != "forgotten" and (is_from_it(row["thread"]) or row["name"] in touched):
            empty = asdict(Block(entity, row["name"], key=row["key"]))
            context.rewrite(row["entry"], {"block": empty, "thread": "", "state": "forgotten"})
            db.execute(
                "UPDATE scaffold_proposals SET block = '', state = 'forgotten' WHERE entry = ?",
                [row["entry"]],
            )
    proposals.withdraw_stale(context, db)


def _put(context: Context, db: Connection, block: Block) -> None:
    block = replace(block, reason="Forgotten.")
    ((entry,),) = db.execute(
        "UPDATE scaffold_revisions SET text = :text, threads = :threads, reason = :reason "
        "WHERE (entity, name, revision) = (:entity, :name, :revision) RETURNING entry",
        asdict(block) | {"threads": json.dumps(block.threads)},
    )
    # Only an import keeps several revisions in one entry, and those come from no thread.
    context.rewrite(entry, {"blocks": [asdict(block)]})
