"""Import a file whole or not at all."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from lychd.api import Context, LychdError
from lychd_observer import formats, rows, store, times
from lychd_observer.fields import digest
from lychd_observer.rows import Reading
from lychd_observer.store import Row

_NOTHING = "Nothing was imported."
_ROW = "entity, id, thread, role, text, speaker, kind, {time}, data, checksum, private"


def import_file(context: Context, path: Path, how: Reading) -> tuple[int, int]:
    """How many events were new, and how many rows there were."""
    # The rows wait in a nameless file: a bad one is found before anybody has to wait for the state.
    with closing(sqlite3.connect("")) as spool:
        spool.execute(f"CREATE TABLE rows ({_ROW.format(time='by_day')}, by_month, line)")
        try:
            with path.open(encoding=how.encoding, errors="surrogateescape") as file:
                is_sheet, found = rows.read(context, path, formats.lines(file), how)
                dates = times.Dates(how.dates)
                checked = rows.checked(context, found, how, dates, path.stem, is_sheet)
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

    def __init__(self, spooled: Iterable[Row]) -> None:
        self._rows, self.line = spooled, 0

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
