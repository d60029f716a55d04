"""Times, as logs and spreadsheets spell them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

from lychd.api import LychdError

Order = Literal["day-first", "month-first"]
# What a time is if days come first, and if months do. None: it cannot be read that way.
Readings = tuple[float | None, float | None]

_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
_EITHER = re.compile(r"(?<![\d:./-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_PACKED = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(\d{4}|\d{6})?")  # 202405311430
# With dots, fromisoformat would take the minutes for a fraction of a second.
_DOTTED = re.compile(r"(?<=\d[ T])(\d\d?)\.(\d\d)(?:\.(\d\d))?(?![\d.])")
# dateutil reads GMT+1 as POSIX does, as an hour behind. JavaScript adds the zone's name.
_AHEAD = re.compile(r"(?:GMT|UTC) ?([+-][\d:]+)(?: \(.*\))?", re.IGNORECASE)
_SHEET_DAYS = (20_000, 80_000)  # 1954 to 2119, where a spreadsheet shows a date as a number
_LAST = 2.5e11  # near the year 9999


def readings(value: object, zone: tzinfo = UTC, *, in_sheet: bool = False) -> Readings:
    """Raises ValueError for what is no time, or only part of one."""
    text = " ".join(str(value).split())
    one: float | None
    if packed := _PACKED.fullmatch(text):
        one = _of_words("T".join(filter(None, packed.groups())), zone)
    elif _NUMBER.fullmatch(text):
        one = _of_number(float(text.replace(",", ".")), zone, in_sheet)
    elif found := _EITHER.search(text):
        return _both(found, zone)
    else:
        one = _of_words(text, zone)
    if one is None or not -6e10 < one < _LAST:
        raise ValueError(f"{text[:60]!r} is not a date and time such as 2024-05-31 14:30")
    return one, one


def joined(date: str, clock: str) -> str:
    """Of two columns. The second may have the time of day, a fraction of a day, or everything."""
    if _NUMBER.fullmatch(date) and re.fullmatch(r"0[.,]\d+", clock):
        return date + clock[1:]
    is_clock = re.match(r"\d{0,4}$|\d\d?(:|[.,]\d+(\.\d\d)?$|(\.\d\d)? ?[ap]\.?m)", clock, re.I)
    return f"{date} {clock}" if is_clock else clock


def _of_number(number: float, zone: tzinfo, in_sheet: bool) -> float:
    if in_sheet and _SHEET_DAYS[0] < number < _SHEET_DAYS[1]:
        return (
            datetime(1899, 12, 30, tzinfo=zone) + timedelta(0, round(number * 86400))
        ).timestamp()
    for unit in (1, 1e3, 1e6):  # seconds, milliseconds, microseconds
        if number / unit < _LAST:
            return number / unit
    return number / 1e9


def _both(found: re.Match[str], zone: tzinfo) -> Readings:
    first, mark, second, year = found.groups()
    year = year if len(year) == 4 else f"{19 if year > '68' else 20}{year}"
    rest = f"{found.string[: found.start()]} {found.string[found.end() :]}".strip(" ,")
    by_day, by_month = (
        _of_words(f"{year}-{month:0>2}-{day:0>2} {rest}".strip(), zone) if int(month) < 13 else None
        for month, day in ((second, first), (first, second))
    )
    if by_day is None and by_month is None:
        raise ValueError(f"{found.string[:60]!r} is not a date that exists")
    # Those who write dots put the day first.
    return by_day, None if mark == "." and by_day is not None else by_month


def _of_words(text: str, zone: tzinfo) -> float | None:
    text = _DOTTED.sub(lambda found: ":".join(filter(None, found.groups())).zfill(5), text)
    text = _AHEAD.sub(r"\1", text)
    try:
        moment: datetime | None = datetime.fromisoformat(text)
    except ValueError:
        moment = _of_prose(text)
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp() if moment else None


def _of_prose(text: str) -> datetime | None:
    try:
        from dateutil.parser import parse
    except ImportError:
        raise LychdError(
            f"A time spelled like {text[:60]!r} needs LychD's extra `entity`.",
            'In a clone of LychD, type `uv tool install ".[entity]"`; '
            "or spell times like 2024-05-31 14:30.",
        ) from None
    with suppress(ValueError, OverflowError):
        # What is missing comes from the default, so two defaults show whether anything is.
        one, other = (
            parse(text[:100], default=default, tzinfos=_known_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
        return one if one == other else None
    return None


def _known_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(name)  # such as CST, which several zones call themselves
    return offset


class Dates:
    """Learns from all of a file's dates whether its days or its months come first."""

    def __init__(self, order: Order | None) -> None:
        self._order = order
        self._rules_out: dict[Order, str] = {}
        self._doubt = ""

    def see(self, both: Readings, where: str) -> None:
        if both[0] is None:
            self._rules_out.setdefault("day-first", where)
        elif both[1] is None:
            self._rules_out.setdefault("month-first", where)
        else:
            self._doubt = self._doubt or where

    def decide(self) -> Order:
        out = self._rules_out
        if self._order in out:
            raise ValueError(f"{out[self._order]} cannot be read {self._order}")
        if len(out) == 2:
            raise ValueError(
                f"{out['month-first']} has the day first, but {out['day-first']} the month"
            )
        if self._doubt and not out and not self._order:
            raise ValueError(
                f"{self._doubt} is ambiguous: say --dates day-first or --dates month-first"
            )
        return self._order or ("month-first" if "day-first" in out else "day-first")


def spelled(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")
