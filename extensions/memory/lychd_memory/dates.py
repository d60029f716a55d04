"""The days that a question names."""

import re
from contextlib import suppress
from datetime import UTC, datetime

DAY = 86400
_MONTHS = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
]  # fmt: skip
_NTH = r"(\d\d?)(?:st|nd|rd|th)?\b"
_SPELLED = re.compile(
    rf"\b(?:{_NTH} (?:of )?|(in|of|during|last|early|late) )?({'|'.join(_MONTHS)})\b"
    rf"(?:,? {_NTH})?(?:,? ?(\d{{4}}))?"
)
_DAYS_AGO = {"today": (1, 0), "yesterday": (2, 0.5), "last week": (14, 2), "last month": (60, 7)}


def spans(query: str, years: range, now: float | None) -> list[tuple[float, float]]:
    """The start and end of each. A date with no year is meant in each of `years`."""
    plain, found = query.casefold(), []
    dates = [(int(y), int(m), int(d)) for y, m, d in re.findall(r"\b(\d{4})-(\d\d)-(\d\d)", plain)]
    for before, preposition, month, after, year in _SPELLED.findall(plain):
        if before or preposition or after or year:  # alone, "may" and "march" are verbs
            number, day = _MONTHS.index(month) + 1, int(before or after or 0)
            dates += [(one, number, day) for one in ([int(year)] if year else years)]
    for year, month, day in dates[:20]:
        with suppress(ValueError):
            start = datetime(year, month, day or 1, tzinfo=UTC).timestamp()
            found.append((start, start + DAY * (1 if day else 31)))
    if now:
        found += [
            (now - a * DAY, now - b * DAY) for key, (a, b) in _DAYS_AGO.items() if key in plain
        ]
    return found
