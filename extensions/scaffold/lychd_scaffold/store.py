"""Revisions: kept in the journal, and read from the state."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from sqlite3 import Connection
from typing import Any

from lychd.api import Context, Entry, LychdError
from lychd_scaffold.blocks import MOST_BLOCKS, Block, checked_name

_FIELDS = [field.name for field in fields(Block)]
_NEWEST = "scaffold_blocks CROSS JOIN scaffold_revisions USING (entity, name, revision)"


def block_of(values: Mapping[str, Any]) -> Block:
    known = {field: values[field] for field in _FIELDS}
    known.update(removed=bool(known["removed"]), threads=tuple(known["threads"]))
    return Block(**known)


def _select(db: Connection, source: str, *values: object) -> list[Block]:
    rows = db.execute(f"SELECT * FROM {source}", values)
    return [block_of({**row, "threads": json.loads(row["threads"])}) for row in rows]


def blocks(db: Connection, entity: str) -> list[Block]:
    """In order."""
    return _select(db, f"{_NEWEST} WHERE entity = ? AND NOT removed ORDER BY position", entity)


def newest(db: Connection, entity: str, name: str) -> Block:
    """Of a block that is not there, `removed`, and placed after all the others."""
    name = checked_name(name)
    if found := _select(db, f"{_NEWEST} WHERE entity = ? AND name = ?", entity, name):
        return found[0]
    return Block(entity, name, position=max(positions(db, entity), default=0) + 1)


def existing(db: Connection, entity: str, name: str) -> Block:
    if (block := newest(db, entity, name)).removed:
        raise LychdError(f"{entity} has no block {name}.", "`lychd scaffold list` names them.")
    return block


def positions(db: Connection, entity: str) -> list[float]:
    """Those of removed blocks too, which may come back."""
    query = f"SELECT position FROM {_NEWEST} WHERE entity = ?"
    return [position for (position,) in db.execute(query, [entity])]


def history(db: Connection, entity: str, name: str | None = None) -> list[Block]:
    """Oldest first."""
    condition = "entity = ? AND name = coalesce(?, name) ORDER BY entry, position"
    return _select(db, f"scaffold_revisions WHERE {condition}", entity, name and checked_name(name))


def recent(db: Connection, entity: str, count: int) -> list[Block]:
    source = "scaffold_revisions WHERE +entity = ? ORDER BY rowid DESC LIMIT ?"  # `+`: no sorting
    return _select(db, source, entity, count)


def by_key(db: Connection, entity: str, key: str) -> Block | None:
    found = _select(db, "scaffold_revisions WHERE entity = ? AND key = ?", entity, key)
    return found[0] if found else None


def keep(context: Context, revisions: Sequence[Block]) -> None:
    """All of them or none. Within the `writing` in which their predecessors were read."""
    there = {block.name for block in blocks(context.reading(), revisions[0].entity)}
    if len(there | {block.name for block in revisions}) > MOST_BLOCKS:
        raise LychdError(
            f"An entity has at most {MOST_BLOCKS} blocks.", "`lychd scaffold remove` makes room."
        )
    context.keep("revisions", {"blocks": [asdict(block) for block in revisions]})


def apply(db: Connection, entry: Entry) -> None:
    for block in entry.data["blocks"] if entry.kind == "revisions" else []:
        row = block | {"threads": json.dumps(block["threads"]), "time": entry.time}
        db.execute(
            f"INSERT INTO scaffold_revisions ({', '.join(_FIELDS)}, entry) "
            f"VALUES (:{', :'.join(_FIELDS)}, :entry)",
            row | {"entry": entry.id},
        )
        db.execute("INSERT OR REPLACE INTO scaffold_blocks VALUES (:entity, :name, :revision)", row)
