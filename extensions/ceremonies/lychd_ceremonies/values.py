"""The values of a run, as texts and conditions use them. Nothing is ever evaluated."""

import json
import re
from collections.abc import Mapping
from typing import Any

Conditions = dict[str, bool | int | str | list[int | str]]

OF_A_CYCLE = ("cycle", "kind", "state", "consent", "generation", "previous", "summary", "reason")
GIVEN = ("entity", "event", "key", "run", "time", *OF_A_CYCLE)

_PLACE = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")


def named_in(template: object) -> set[str]:
    if isinstance(template, dict | list):
        parts = template.values() if isinstance(template, dict) else template
        return {name for part in parts for name in named_in(part)}
    return set(_PLACE.findall(template)) if isinstance(template, str) else set()


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def fill(template: str, values: Mapping[str, Any]) -> str:
    """In one pass: braces in what the entity said stay braces."""
    return _PLACE.sub(lambda place: as_text(values.get(place[1])), template)


def fill_all(template: Any, values: Mapping[str, Any]) -> Any:
    """A text that is one placeholder and no more becomes that value, of whatever type."""
    if isinstance(template, dict):
        return {key: fill_all(part, values) for key, part in template.items()}
    if isinstance(template, list):
        return [fill_all(part, values) for part in template]
    if not isinstance(template, str):
        return template
    return values.get(place[1]) if (place := _PLACE.fullmatch(template)) else fill(template, values)


def holds(when: Conditions, unless: Conditions, values: Mapping[str, Any]) -> bool:
    """All of `when`, and none of `unless`."""
    return all(_is(values.get(name), wanted) for name, wanted in when.items()) and not any(
        _is(values.get(name), wanted) for name, wanted in unless.items()
    )


def _is(value: object, wanted: object) -> bool:
    if isinstance(wanted, bool):
        return bool(value) == wanted
    return _plain(value) in map(_plain, wanted if isinstance(wanted, list) else [wanted])


def _plain(value: object) -> str:
    """A model that is told to say "no" may say "**No.**"."""
    return " ".join(as_text(value).casefold().split()).strip(" .!*_`\"'")
