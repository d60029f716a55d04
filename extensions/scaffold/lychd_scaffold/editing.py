"""The Magus's edits. A seal binds the Magus too: the only revision after it is `unseal`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from sqlite3 import Connection

from lychd.api import Context, LychdError
from lychd_scaffold import proposals, store
from lychd_scaffold.blocks import MAGUS, Block, Kind, Protection, kind_of, tidy
from lychd_scaffold.compiler import compile_blocks
from lychd_scaffold.prompt import Settings

Change = tuple[Block, Block]  # before and after; the same, if there was nothing to do


def put(
    context: Context,
    entity: str,
    name: str,
    text: str,
    reason: str,
    kind: Kind | None = None,
    protection: Protection | None = None,
) -> Change:
    def edit(db: Connection, old: Block) -> Block:
        usual = replace(old, kind=kind_of(old.name), protection="consent") if old.removed else old
        kept = {"kind": kind or usual.kind, "protection": protection or usual.protection}
        return old.then(MAGUS, reason, text=tidy(text), threads=(), **kept)

    if not tidy(text):
        raise LychdError("The text is empty.", f"`lychd scaffold remove {name}` removes a block.")
    return _revise(context, entity, name, edit, may_be_new=True)


def protect(context: Context, entity: str, name: str, to: Protection, reason: str) -> Change:
    return _revise(context, entity, name, lambda db, old: old.then(MAGUS, reason, protection=to))


def unseal(context: Context, entity: str, name: str, reason: str) -> Change:
    with context.writing() as db:
        if (old := store.existing(db, entity, name)).protection != "sealed":
            raise LychdError(f"The block {old.name} is not sealed.")
        store.keep(context, [new := old.then(MAGUS, reason, protection="consent")])
    return old, new


def remove(context: Context, entity: str, name: str, reason: str) -> Change:
    return _revise(
        context,
        entity,
        name,
        lambda db, old: old.then(MAGUS, reason, text="", threads=(), removed=True),
    )


def move(context: Context, entity: str, name: str, before: str | None, reason: str) -> Change:
    def edit(db: Connection, old: Block) -> Block:
        taken = store.positions(db, entity)
        upper = store.existing(db, entity, before).position if before else max(taken) + 2
        lower = max((one for one in taken if one < upper), default=upper - 2)
        is_there = old.position in (lower, upper)
        return old.then(MAGUS, reason, position=old.position if is_there else (lower + upper) / 2)

    return _revise(context, entity, name, edit)


def revert(context: Context, entity: str, name: str, to: int | None, reason: str) -> Change:
    """A new revision that is like an old one: by default, the one before the newest."""

    def edit(db: Connection, old: Block) -> Block:
        past = [Block(entity, old.name, position=old.position), *store.history(db, entity, name)]
        number = old.revision - 1 if to is None else to
        if not old.revision or not 0 <= number < len(past):
            raise LychdError(f"{name} has no such revision.", "`lychd scaffold log` lists them.")
        fields = ("kind", "protection", "position", "text", "removed", "threads")
        like = {field: getattr(past[number], field) for field in fields}
        return old.then(MAGUS, reason or f"Back to revision {number}.", **like)

    return _revise(context, entity, name, edit, may_be_new=True)


def _revise(
    context: Context,
    entity: str,
    name: str,
    edit: Callable[[Connection, Block], Block],
    *,
    may_be_new: bool = False,
) -> Change:
    with context.writing() as db:
        old = (store.newest if may_be_new else store.existing)(db, entity, name)
        if (new := edit(db, old)).content == old.content:
            return old, old
        commit(context, [(old, new)])
    proposals.withdraw_stale(context)
    return old, new


def commit(context: Context, changes: Sequence[Change]) -> None:
    """Within `writing`."""
    for old, new in changes:
        if old.protection == "sealed":
            raise LychdError(
                f"The block {old.name} is sealed. Nothing was changed.",
                f"`lychd scaffold unseal {old.name} --reason TEXT` opens it, on the record.",
            )
        if new.protection == "sealed" and not new.text:
            raise LychdError(f"The block {new.name} is empty, so there is nothing to seal.")
    if sealing := [new for _, new in changes if new.protection == "sealed"]:
        blocks = store.blocks(context.reading(), sealing[0].entity)
        sealed = [block for block in blocks if block.protection == "sealed"] + sealing
        receipt = compile_blocks(sealed, "minimal", context.settings(Settings).budget).receipt
        if receipt["over_budget"]:
            raise LychdError(
                f"The sealed blocks would take {receipt['tokens']} tokens, and the budget is "
                f"{receipt['budget']}. Nothing was changed.",
                "Seal less, or raise `budget` under [entity.settings.scaffold].",
            )
    store.keep(context, [new for _, new in changes])
