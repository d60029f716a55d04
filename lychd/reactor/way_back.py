"""Take the data back past a promotion without destroying an acknowledged write."""

from collections.abc import Mapping, Sequence

from lychd import persist
from lychd.body import Body
from lychd.home import Home
from lychd.host import account
from lychd.journal import Journal
from lychd.reactor import live
from lychd.reactor.warm import Waiting
from lychd.records import Cycle, WayBack
from lychd.stores import behind
from lychd_base.errors import LychdError
from lychd_snapshots.copying import flush
from lychd_snapshots.description import Unreadable
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.stores import Copy, Store
from lychd_snapshots.survey import Survey, row_counts, survey

_EXPECTED = "expected ways back"
_CHOICES = (
    "The code and the data are as they were. `lychd rollback --displace` swaps the Save Point "
    "in and keeps today's data aside; `--keep-data` runs the old code on today's data."
)


def plan(home: Home, promotions: Sequence[Cycle]) -> list[WayBack]:
    """How to undo each promotion, newest first, judging by the data as it is now."""
    ways: list[WayBack] = []
    restored: Snapshot | None = None  # what the data will be by then; None for the live data
    exactly = True  # False after a downgrade: it has that schema, and other rows
    for promotion in promotions:
        saved = home.save_point(promotion.id)
        then = restored.stores if restored else {}
        stores = {name: then.get(name, store) for name, store in behind(home, saved).items()}
        try:
            ways.append(_way(promotion, saved, stores, exactly))
        except Unreadable:  # nothing can be known about damaged data, nor done with it
            ways.append("displace")
        if ways[-1] != "code":
            saved.verify(behind(home, saved))
            restored, exactly = saved, ways[-1] != "downgrade"
    return ways


def expect(journal: Journal, rollback: Cycle, ways: Sequence[WayBack]) -> None:
    """The plan made while the body served. It says what to prepare, and decides nothing."""
    journal.set_fact(_EXPECTED, [rollback.id, ways])


def expected(journal: Journal, cycle: Cycle) -> list[WayBack] | None:
    number, ways = journal.fact(_EXPECTED) or (None, None)
    return ways if cycle.kind == "rollback" and number == cycle.id else None


def needs_copies(journal: Journal, cycle: Cycle) -> bool:
    ways = expected(journal, cycle)
    return ways is None or any(way != "code" for way in ways)


def _way(
    promotion: Cycle, saved: Snapshot, stores: Mapping[str, Store | Copy], exactly: bool
) -> WayBack:
    rehearsal = promotion.rehearsal
    same_schema = survey(stores, rows=False).schema == survey(saved.stores, rows=False).schema
    if same_schema and not (promotion.rewrote_data or (rehearsal and rehearsal.rewritten)):
        return "code"
    fingerprint = survey(stores).fingerprint if exactly else None
    if same_schema and fingerprint == survey(saved.stores).fingerprint:
        return "code"  # it never got as far as migrating
    if fingerprint == promotion.after_migration:
        return "save-point"
    return "downgrade" if rehearsal and rehearsal.reversible else "displace"


def would_displace(home: Home, promotion: Cycle, why: str = "") -> LychdError:
    saved = home.save_point(promotion.id)
    old = survey(saved.stores)
    try:
        new = survey(behind(home, saved))
    except Unreadable as error:
        return LychdError(error.message, _CHOICES)
    counts = row_counts(old, new).items()
    grown = [
        f"{name} has {now} rows, and had {then}" for name, (then, now) in counts if now != then
    ]
    changed = sum(old.files.get(name) != new.files[name] for name in new.files)
    since = "; ".join([*grown, *([f"{changed} files changed"] if changed else [])])
    why = why or (promotion.rehearsal and promotion.rehearsal.irreversible_because) or ""
    return LychdError(
        f"Cycle {promotion.id} migrated the data, and it may have been written to since"
        f"{f' ({since})' if since else ''}. It cannot be downgraded: "
        f"{why or 'no downgrade was rehearsed'}. Going back would displace those writes.",
        _CHOICES,
    )


def change_data(body: Body, command: str, waiting: Waiting | None) -> str | None:
    """Run a migration, up or down. The journal must not get ahead of what it wrote."""
    account.hand_over(body)
    timeout = body.codex.phylactery.timeout
    if waiting and (process := waiting.release(body, command)):
        fault = live.outcome(body, command, timeout, process, waiting.output)
    else:
        fault = live.check(body, command, timeout)
    persist.gather(body, body.codex)
    for path in body.stores.values():
        flush(path)
    return fault


def downgrade_command(home: Home, promotion: Cycle) -> str:
    body = Body.of(home, promotion.generation)
    old = survey(home.save_point(promotion.id).stores, rows=False)
    return body.downgrade(old.revisions(body.codex.phylactery.database))


def downgrade(home: Home, promotion: Cycle, waiting: Waiting | None) -> str | None:
    """None if the old schema is back with every row, else what went wrong."""
    body = Body.of(home, promotion.generation)
    saved = home.save_point(promotion.id)
    old, stores = survey(saved.stores, rows=False), behind(home, saved)
    before = survey(stores)
    fault = change_data(body, downgrade_command(home, promotion), waiting)
    try:
        return fault or _shortfall(old, before, survey(stores))
    except Unreadable as error:
        return error.message


def _shortfall(old: Survey, before: Survey, after: Survey) -> str | None:
    if after.schema != old.schema:
        return "the downgrade did not bring back the old schema"
    counts = row_counts(before, after)
    lost = [name for name in old.tables if counts[name][1] < counts[name][0]]
    return f"the downgrade lost rows of {', '.join(lost)}" if lost else None
