"""What one generation asks of another's `examine`, and its report. These can only gain fields."""

from pathlib import Path
from typing import Any

from lychd.entity.records import Event
from lychd.records import Record

MODULE = "lychd.entity.examine"


class Order(Record):
    home: Path
    generation: int
    state: Path | None = None  # a copy, to use in place of the home's
    downgrade: dict[str, list[str]] = {}  # by extension, the migration scripts to go back to
    inventory: list[str] = []  # of these extensions
    questions: dict[str, Any] = {}  # by extension
    events: list[Event] = []


class Found(Record):
    scripts: list[str] | None = None  # the migrations that it has; None if it does not load
    items: dict[str, str] = {}
    fault: str = ""
    trace: str = ""


class Report(Record):
    found: dict[str, Found] = {}
    answers: dict[str, Any] = {}
    refusal: str = ""
    faults: list[str] = []


def losses(before: Found, after: Found) -> dict[str, str]:
    """By item, what became of it."""
    return {
        item: "is gone" if item not in after.items else "has changed"
        for item, value in before.items.items()
        if item not in after.items or (value and after.items[item] != value)
    }
