"""Questions for the Magus that are not a cycle's. Like a cycle, each is answered once."""

import re
from collections.abc import Iterator

from lychd.entity.records import Request
from lychd.journal import Journal
from lychd.records import now
from lychd_base.errors import LychdError

MOST_WAITING = 1000  # of one entity, which could otherwise bury the Magus in them
_FIELDS = "'r' || id, time, extension, key, entity, thread, question, detail, state, reason"


def _select(journal: Journal, condition: str, *values: object) -> Iterator[Request]:
    query = f"SELECT {_FIELDS} FROM requests WHERE {condition} ORDER BY id"
    return (Request(*row) for row in journal.sql(query, *values).fetchall())


def waiting(journal: Journal) -> list[Request]:
    return [*_select(journal, "spent = 0 AND state = 'waiting'")]


def untold(journal: Journal) -> list[Request]:
    """Answered, and the extension has not heard of it yet."""
    return [*_select(journal, "spent = 0 AND state != 'waiting' AND NOT told")]


def find(journal: Journal, name: str) -> Request:
    number = re.fullmatch(r"r(\d{1,18})", name)
    if number and (found := next(_select(journal, "id = ?", int(number[1])), None)):
        return found
    raise LychdError(f"There is no request {name}.", "`lychd status` lists those that wait.")


def ask(
    journal: Journal,
    extension: str,
    key: str,
    entity: str,
    thread: str,
    question: str,
    detail: str,
) -> Request:
    """An answer holds for the very words that the Magus read."""
    words = (text.encode(errors="replace").decode() for text in (question, detail))
    values = (extension, key, entity, thread, *words)
    fields = "extension, key, entity, thread, question, detail"
    with journal.together():
        if asked := [*_select(journal, f"spent = 0 AND ({fields}) = (?, ?, ?, ?, ?, ?)", *values)]:
            return asked[0]
        if sum(one.entity == entity for one in waiting(journal)) >= MOST_WAITING:
            raise LychdError(
                f"{MOST_WAITING} requests of {entity} are waiting already.",
                "`lychd status` lists them.",
            )
        insert = f"INSERT INTO requests (time, state, {fields}) VALUES (?, 'waiting'{', ?' * 6})"
        name = f"r{journal.sql(insert, now(), *values).lastrowid}"
        journal.log(None, "request", f"{name} of {extension} waits for consent")
        return find(journal, name)


def answer(journal: Journal, name: str, *, approved: bool, reason: str) -> Request:
    state = "approved" if approved else "denied"
    with journal.together():
        if (request := find(journal, name)).state != "waiting":
            raise LychdError(f"Request {name} is not waiting for consent: it is {request.state}.")
        update = "UPDATE requests SET state = ?, reason = ? WHERE id = ?"
        journal.sql(update, state, reason, name[1:])
        journal.log(None, "request", f"{name} of {request.extension} was {state}")
        return find(journal, name)


def mark_told(journal: Journal, request: Request) -> None:
    journal.sql("UPDATE requests SET told = 1 WHERE id = ?", request.id[1:])


def spend(journal: Journal, request: Request) -> bool:
    """True for the one caller that gets to act on it. One that still waits is withdrawn."""
    update = (
        "UPDATE requests SET spent = 1, reason = iif(state = 'waiting', 'It was withdrawn.', "
        "reason), state = iif(state = 'waiting', 'denied', state) WHERE id = ? AND spent = 0"
    )
    return bool(journal.sql(update, request.id[1:]).rowcount)


def forget(journal: Journal, entity: str, thread: str | None) -> None:
    """Those that came from a conversation quote it."""
    condition = "entity = ? AND thread != '' AND thread = coalesce(?, thread)"
    for request in _select(journal, condition, entity, thread):
        spend(journal, request)
    journal.sql(f"UPDATE requests SET detail = '' WHERE {condition}", entity, thread)
