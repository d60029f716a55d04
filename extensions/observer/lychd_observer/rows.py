"""The rows of a file that is imported, each checked, and with what the file leaves out."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cache
from pathlib import Path

from lychd.api import Context, LychdError
from lychd_observer import formats, queries, store, times
from lychd_observer.chats import Chats
from lychd_observer.fields import Fields, observed
from lychd_observer.formats import BadLine
from lychd_observer.store import Row


@dataclass(frozen=True)
class Reading:
    """What a file does not say itself."""

    entity: str | None = None
    thread: str | None = None
    private: bool = False
    dates: times.Order | None = None
    zone: tzinfo = UTC
    encoding: str = "utf-8-sig"


def read(
    context: Context, path: Path, source: formats.Lines, how: Reading
) -> tuple[bool, Iterable[tuple[int, Fields]]]:
    """Whether the file is a sheet, and its rows."""
    if not (first := next((one for one in source if one[1].strip()), None)):
        return False, []
    source = itertools.chain([first], source)
    if path.suffix.lower() in (".csv", ".tsv") or first[1].lstrip()[0] not in "[{":
        return True, formats.sheet_rows(source)

    def differs(entity: str, thread: str, ids: list[str], time: object) -> bool:
        entity = context.entity(entity or how.entity)
        if not (end := queries.latest(context, entity, thread, 1)):
            return False
        start = queries.at(context, entity, queries.positions(context, entity, ids[:1]))
        if time and start and start[0].time is not None:
            readings = times.readings(time, how.zone)
            if all(one is None or abs(one - start[0].time) > 1 for one in readings):
                return True
        return end[0].id not in ids and not queries.positions(context, entity, ids[-1:])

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


def checked(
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
