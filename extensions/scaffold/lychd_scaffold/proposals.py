"""An edit that waits for the Magus. It holds for the revision that it was made from."""

import json
import uuid
from dataclasses import asdict, replace
from sqlite3 import Connection, Row

from lychd.api import Context, Entry, LychdError, Refusal, Request
from lychd_scaffold import store
from lychd_scaffold.blocks import Block, diff

_ENDINGS = {
    "denied": "The Magus denied the edit of {}.",
    "stale": "The block {} changed after the edit was proposed, so the edit was not made.",
    "forgotten": "The edit of {} came from a thread that has been forgotten.",
}


def find(db: Connection, entity: str, key: str) -> Row | None:
    query = "SELECT * FROM scaffold_proposals WHERE entity = ? AND key = ?"
    row: Row | None = db.execute(query, (entity, key)).fetchone()
    return row


def propose(context: Context, new: Block, thread: str) -> Row:
    """Within `writing`. With no key, an edit that waits already is not proposed again."""
    db = context.reading()
    query = "SELECT * FROM scaffold_proposals WHERE entity = ? AND name = ? AND state = 'waiting'"
    waiting: list[Row] = db.execute(query, (new.entity, new.name)).fetchall()
    for row in waiting:
        if not new.key and _block(row).text == new.text:
            return row
    new = replace(new, key=new.key or uuid.uuid4().hex)
    context.keep("proposal", {"block": asdict(new), "thread": thread})
    kept = find(db, new.entity, new.key)
    assert kept
    return kept


def request_for(context: Context, proposal: Row) -> Request:
    """Asks, unless that has been done."""
    if proposal["state"] != "waiting":
        raise Refusal(_ENDINGS[proposal["state"]].format(proposal["name"]))
    new = _block(proposal)
    old = store.newest(context.reading(), new.entity, new.name)
    question = f"Let {new.entity} change its block {new.name}? (From: {new.author}.)"
    detail = f"Reason: {new.reason}\n{diff(old, new)}"
    return context.ask(new.key, new.entity, question, detail, proposal["thread"])


def answered(context: Context, request: Request) -> None:
    with context.writing() as db:
        proposal = find(db, request.entity, request.key)
        if proposal and proposal["state"] == "waiting":
            if request.state == "approved":
                new = _block(proposal)
                if new.revision == 1:  # others may have taken its place meanwhile
                    new = replace(new, position=store.newest(db, new.entity, new.name).position)
                store.keep(context, [replace(new, reason=f"{new.reason} (approved: {request.id})")])
            else:
                context.keep("denial", {"entity": request.entity, "key": request.key})
    context.spend(request)
    withdraw_stale(context)
    if proposal and request.state == "approved" and proposal["state"] in _ENDINGS:
        raise LychdError(_ENDINGS[proposal["state"]].format(proposal["name"]))


def withdraw_stale(context: Context, db: Connection | None = None) -> None:
    """So that the Magus is not asked about a diff that no longer applies."""
    for request in context.waiting():
        proposal = find(db or context.reading(), request.entity, request.key)
        if proposal and proposal["state"] != "waiting":
            context.spend(request)


def apply(db: Connection, entry: Entry) -> None:
    if entry.kind == "proposal":
        block = entry.data["block"]
        rest = {"all": json.dumps(block), "state": "waiting", "entry": entry.id}
        db.execute(
            "INSERT INTO scaffold_proposals VALUES (:entity, :key, :name, :all, :thread, "
            ":state, :entry)",
            {**block, **rest, **entry.data},
        )
    elif entry.kind == "denial":
        db.execute(
            "UPDATE scaffold_proposals SET state = 'denied' WHERE entity = :entity AND key = :key",
            dict(entry.data),
        )
    elif entry.kind == "revisions":
        db.executemany(
            "UPDATE scaffold_proposals SET state = iif(key = :key, 'written', 'stale') "
            "WHERE entity = :entity AND name = :name AND state = 'waiting'",
            entry.data["blocks"],
        )


def _block(proposal: Row) -> Block:
    return store.block_of(json.loads(proposal["block"]))
