"""The entity's edits, over HTTP or in a ceremony. Each passes the wards."""

from dataclasses import replace
from typing import Any

from lychd.api import Context, Effect, LychdError, Refusal
from lychd_scaffold import proposals, store
from lychd_scaffold.blocks import ANY_THREAD, IMPORT, MAGUS, Block, kind_of, tidy


class Changed(Refusal):
    """The block is no longer at the revision that the writer read."""


def read(context: Context, entity: str, block: str) -> str:
    """Empty, if there is no such block."""
    return store.newest(context.reading(), entity, block).text


def write(
    context: Context,
    entity: str,
    block: str,
    text: str,
    reason: str = "",
    *,
    author: str = "entity",
    append: bool = False,
    consent: bool = False,
    revision: int | None = None,
    thread: str = "main",
    from_any_thread: bool = False,
    key: str = "",
) -> dict[str, Any]:
    """The outcome is "written", "unchanged" or "waiting"; what may not be done is a `Refusal`.

    With a `key`, a repeated call edits nothing twice, and tells what became of the first.
    """
    author, key, text = map(tidy, (author, key, text))  # not the thread: `forget` must match it
    if author.strip().lower() in (MAGUS, IMPORT, ""):
        raise LychdError(f"The entity cannot write as {author!r}.")
    while True:
        db = context.reading()
        old = store.newest(db, entity, block)
        if key and (done := store.by_key(db, entity, key)):
            return _outcome("written", done)
        if key and (proposal := proposals.find(db, entity, key)):
            break
        if old.protection == "sealed":
            raise Refusal(f"The block {old.name} is sealed.", "Only the Magus can unseal it.")
        if revision not in (None, old.revision):
            raise Changed(f"The block {old.name} is at revision {old.revision}.", "Read it again.")
        whole = "\n\n".join(filter(None, [old.text, text])) if append else text
        if whole == old.text:
            return _outcome("unchanged", old)
        source = ANY_THREAD if from_any_thread else thread
        new = _edited(old, author, reason, whole, source, consent=consent, key=key)
        details = {"author": author, "protection": new.protection, "text": new.text}
        verdict = context.permit(Effect("scaffold", entity, new.name, details, thread))
        if verdict.decision == "ask":
            return _outcome("waiting", old) | {"request": verdict.request, "repeat": True}
        if verdict.decision != "allow":
            raise Refusal(f"A ward denied the edit of {old.name}. {verdict.reason}".strip())
        with context.writing() as db:
            now = store.newest(db, entity, block)
            if replace(now, position=0) != replace(old, position=0):
                continue  # the wards judged an edit of something else
            if key and proposals.find(db, entity, key):
                continue
            if consent or new.protection == "consent":
                proposal = proposals.propose(context, new, source)
                break
            store.keep(context, [replace(new, position=now.position)])
        proposals.withdraw_stale(context)
        return _outcome("written", new)
    request = proposals.request_for(context, proposal)
    if request.state == "waiting":
        return _outcome("waiting", old) | {"request": request.id, "repeat": False}
    proposals.answered(context, request)  # whoever took the answer died before acting on it
    return write(context, entity, block, text, reason, author=author, key=proposal["key"])


def _edited(
    old: Block, author: str, reason: str, text: str, thread: str, *, consent: bool, key: str
) -> Block:
    if old.removed:  # what the entity makes unasked is never more than a note
        kind = kind_of(old.name) if consent else "notes"
        old = replace(old, kind=kind, protection="consent" if consent else "free")
    threads = tuple(sorted({*old.threads, thread}))
    return old.then(author, reason or "No reason given.", text=text, threads=threads, key=key)


def _outcome(outcome: str, block: Block) -> dict[str, Any]:
    return {"outcome": outcome, "block": block.name, "revision": block.revision}
