"""Ceremonies by the clock, and what becomes of those that came due while nothing ran."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice, takewhile
from sqlite3 import Connection
from zoneinfo import ZoneInfo

from cronsim import CronSim

from lychd.api import Context, Entry
from lychd_ceremonies import engine, runs
from lychd_ceremonies.catalog import Catalog, Declared

LATE = 600  # seconds, after which an occurrence counts as missed
MOST_MISSED = 100


def times(declared: Declared, start: float, *, reverse: bool = False) -> Iterator[float]:
    """After `start`; or, in reverse, from it backwards."""
    zone = ZoneInfo(declared.zone) if declared.zone else None
    origin = datetime.fromtimestamp(int(start) + reverse, zone)
    moments = (
        one.timestamp() for one in CronSim(declared.ceremony.schedule or "", origin, reverse)
    )
    # Around a change of the clocks, the order on the wall is not the order in time.
    return (moment for moment in moments if (moment <= start) == reverse)


def as_key(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


def tick(context: Context, found: Catalog, now: float) -> None:
    for declared in found.active:
        for entity in declared.entities(context) if declared.ceremony.schedule else []:
            with engine.locked(context, entity, declared.name, wait=False) as is_held:
                if is_held:
                    _catch_up(context, declared, entity, now)


def _catch_up(context: Context, declared: Declared, entity: str, now: float) -> None:
    schedule = declared.triggers[-1]
    clock = {"entity": entity, "ceremony": declared.name, "schedule": schedule}
    query = "SELECT reached FROM ceremonies_clocks WHERE (entity, ceremony, schedule) = (?, ?, ?)"
    if not (row := context.reading().execute(query, [*clock.values()]).fetchone()):
        context.keep("clock", clock | {"reached": now})  # a new schedule has missed nothing
        return
    since = takewhile(lambda moment: moment > row["reached"], times(declared, now, reverse=True))
    due = sorted({*islice(since, MOST_MISSED)})
    rule = declared.ceremony.missed
    wanted = due if rule == "all" else [at for at in due[-1:] if rule == "once" or now - at <= LATE]
    if not due or _is_busy(context, declared, entity):
        return
    if missed := [moment for moment in due if moment not in wanted]:
        run = engine.new_run(declared, entity, "schedule", as_key(missed[-1]))
        count = f"{len(missed)}{' or more' if len(due) == MOST_MISSED else ''}"
        reason = f"Not run: {count}, due from {as_key(missed[0])} on."
        if not runs.find(context.reading(), run.id):
            runs.save(context, None, replace(run, state="missed", reason=reason))
    # The clock follows the runs: after a kill between the two, the key tells what was done.
    for moment in wanted:
        run = engine.new_run(declared, entity, "schedule", as_key(moment))
        if engine.occur(context, declared, run, {}).is_open:
            due = [moment]
            break
    context.keep("clock", clock | {"reached": due[-1]})


def _is_busy(context: Context, declared: Declared, entity: str) -> bool:
    """One at a time, so that requests do not pile up while the Magus is away."""
    ours = (entity, declared.name, "schedule")
    unfinished = runs.unfinished(context.reading())
    return any((run.entity, run.ceremony, run.event) == ours for run in unfinished)


def apply(db: Connection, entry: Entry) -> None:
    if entry.kind == "clock":
        db.execute(
            "INSERT OR REPLACE INTO ceremonies_clocks "
            "VALUES (:entity, :ceremony, :schedule, :reached)",
            dict(entry.data),
        )
