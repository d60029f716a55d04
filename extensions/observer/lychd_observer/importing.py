"""Import a file whole or not at all, and export one that imports back equal."""

import itertools
import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cache
from pathlib import Path

from lychd.api import Context, LychdError
from lychd_observer import formats, store, times
from lychd_observer.chats import Chats
from lychd_observer.fields import Fields, digest, observed
from lychd_observer.formats import BadLine
from lychd_observer.store import Observed, Row

_NOTHING = "Nothing was imported."
_ROW = "entity, id, thread, role, text, speaker, kind, {time}, data, checksum, private"


@dataclass(frozen=True)
class Reading:
    """What a file does not say itself."""

    entity: str | None = None
    thread: str | None = None
    private: bool = False
    dates: times.Order | None = None
    zone: tzinfo = UTC
    encoding: str = "utf-8-sig"


def import_file(context: Context, path: Path, how: Reading) -> tuple[int, int]:
    """How many events were new, and how many rows there were."""
    # The rows wait in a nameless file: a bad one is found before anybody has to wait for the state.
    with closing(sqlite3.connect("")) as spool:
        spool.execute(f"CREATE TABLE rows ({_ROW.format(time='by_day')}, by_month, line)")
        try:
            with path.open(encoding=how.encoding, errors="surrogateescape") as file:
                is_sheet, rows = _rows(context, path, formats.lines(file), how)
                dates = times.Dates(how.dates)
                checked = _checked(context, rows, how, dates, path.stem, is_sheet)
                total = spool.executemany(
                    f"INSERT INTO rows VALUES (?{', ?' * 12})", checked
                ).rowcount
            time = "by_day" if dates.decide() == "day-first" else "by_month"
        except OSError as error:
            raise LychdError(f"Could not read {path}: {error.strerror}.", _NOTHING) from None
        except ValueError as error:
            raise LychdError(f"{path}, {error}.", f"{_NOTHING} Correct that and retry.") from None
        # A sheet may have been sorted by any column. A log is in its order already.
        is_sorted = (
            is_sheet and not spool.execute(f"SELECT 1 FROM rows WHERE {time} IS NULL").fetchone()
        )
        order = _by_time(spool, time) if is_sorted else "rowid"
        ordered = _Identified(
            spool.execute(f"SELECT {_ROW.format(time=time)}, line FROM rows ORDER BY {order}")
        )
        try:
            with context.of(store.NAME).writing() as db:
                return store.insert(db, ordered), max(total, 0)
        except store.Clash as clash:
            raise LychdError(
                f"{path}, line {ordered.line}: {clash.message}", f"{_NOTHING} {clash.hint}"
            ) from None


def _rows(
    context: Context, path: Path, source: formats.Lines, how: Reading
) -> tuple[bool, Iterable[tuple[int, Fields]]]:
    if not (first := next((one for one in source if one[1].strip()), None)):
        return False, []
    source = itertools.chain([first], source)
    if path.suffix.lower() in (".csv", ".tsv") or first[1].lstrip()[0] not in "[{":
        return True, formats.sheet_rows(source)

    def differs(entity: str, thread: str, ids: list[str], time: object) -> bool:
        entity = context.entity(entity or how.entity)
        if not (end := store.latest(context, entity, thread, 1)):
            return False
        start = store.at(context, entity, store.positions(context, entity, ids[:1]))
        if time and start and start[0].time is not None:
            readings = times.readings(time, how.zone)
            if all(one is None or abs(one - start[0].time) > 1 for one in readings):
                return True
        return end[0].id not in ids and not store.positions(context, entity, ids[-1:])

    return False, _of_json(source, Chats(how.thread, differs))


def _of_json(source: formats.Lines, chats: Chats) -> Iterator[tuple[int, Fields]]:
    for line, value in formats.json_values(source):
        with _of_line(line):
            rows = [*chats.rows(value)]
        yield from ((line, row) for row in rows)


@contextmanager
def _of_line(line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise BadLine(line, error) from None
    except LychdError as error:
        raise BadLine(line, f"{error.message} {error.hint}".strip(" .")) from None


def _checked(
    context: Context,
    rows: Iterable[tuple[int, Fields]],
    how: Reading,
    dates: times.Dates,
    stem: str,
    is_sheet: bool,
) -> Iterator[Row]:
    entity = cache(lambda name: context.entity(name or how.entity))
    gaps = _Gaps()
    named: dict[str, str] = {}
    unnamed: dict[str, tuple[str, int]] = {}
    answered: set[str] = set()
    for line, fields in rows:
        with _of_line(line):
            one = observed(fields, "", how.thread or stem)
            if how.entity and one.entity and one.entity != how.entity:
                raise ValueError(f"it is for {one.entity!r}, and --entity says {how.entity!r}")
            is_named = bool(one.entity)
            one.entity, one.private, by_month = entity(one.entity), one.private or how.private, None
            if (time := fields.get("time")) not in (None, ""):
                one.time, by_month = both = times.readings(time, how.zone, in_sheet=is_sheet)
                if one.time != by_month:
                    dates.see(both, f"line {line}: the date {time!r}")
        gaps.see("id", line, is_given=bool(one.id))
        gaps.see("thread", line, is_given=bool(how.thread) or "thread" in fields)
        if is_named:
            named.setdefault(one.thread, one.entity)
        else:
            unnamed.setdefault(one.thread, (one.entity, line))
            if one.role == "entity":
                answered.add(one.thread)
        yield (*store.as_row(one), by_month and round(by_month, 6), line)
    # Where only the replies name the entity, the prompts would go to another one.
    for thread, (usual, line) in unnamed.items():
        if thread not in answered and named.get(thread, usual) != usual:
            raise BadLine(
                line, f"the entity is missing: fill it in, or say --entity {named[thread]}"
            )


class _Gaps:
    """A file may do without a field. If only some rows lack it, that is a mistake."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, bool], int] = {}

    def see(self, field: str, line: int, *, is_given: bool) -> None:
        self._first.setdefault((field, is_given), line)
        if (field, not is_given) in self._first:
            raise BadLine(self._first[field, False], f"the {field} is missing")


def _by_time(spool: sqlite3.Connection, time: str) -> str:
    """Rows of one minute or one day keep their order, or its reverse if the newest come first."""

    def directions(within: str) -> set[int]:
        step = f"sign({time} - lag({time}) OVER ({within} ORDER BY rowid))"
        return {one for (one,) in spool.execute(f"SELECT {step} FROM rows") if one}

    # A sheet may list its conversations newest first, and yet each one from its start.
    if not (found := directions("PARTITION BY entity, thread")):
        starts = "SELECT role, min(rowid) FROM rows WHERE role != 'system' GROUP BY entity, thread"
        roles = Counter(role for role, _ in spool.execute(starts))
        found = directions("") if roles["entity"] > roles["user"] else found
    return f"{time}, rowid DESC" if found == {-1} else f"{time}, rowid"


class _Identified:
    """Gives a row with no id one that it will get again, in this file or a later, longer one."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows, self.line = rows, 0

    def __iter__(self) -> Iterator[Row]:
        last: dict[tuple[str, str], tuple[float | None, str]] = {}
        for row in self._rows:
            self.line = row[11]
            if not row[1]:
                time, before = last.get(key := (row[0], row[2]), (None, ""))
                name = digest(*row[2:6], row[7], before if time == row[7] else "")
                last[key] = (row[7], name)
                row = (row[0], name, *row[2:])
            yield row


def as_line(one: Observed) -> str:
    always = {key: getattr(one, key) for key in ("id", "entity", "thread", "role", "kind", "text")}
    time = None if one.time is None else times.spelled(one.time)
    more = {"speaker": one.speaker, "time": time, "private": one.private, "data": one.data}
    return json.dumps(always | {key: value for key, value in more.items() if value}) + "\n"
