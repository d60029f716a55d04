"""Conditions on the details of an effect.

Whatever is in doubt goes the strict way: it meets the condition of a rule that denies or asks
(which is `wary`), and not that of a rule that allows.
"""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, model_validator

from lychd.api import Table

# What a tool may expand, decode or trim before it opens the path.
_DOUBTFUL = re.compile(r"[\0\n\\$*?]|^[~\s]|\s$|^\w+:/|%(2e|2f|5c)|(^|/)\.\.(/|$)", re.IGNORECASE)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _listed(value: Any) -> list[Any]:
    items = value if isinstance(value, list | tuple) else [value]
    return [_text(item) if isinstance(item, int | float) else item for item in items]


def _patterns(texts: tuple[str, ...]) -> tuple[str, ...]:
    for text in texts:
        try:
            re.compile(text)
        except re.error as error:
            raise ValueError(f"is no regular expression: {error}") from None
    return texts


def _folders(texts: tuple[str, ...]) -> tuple[str, ...]:
    if any(map(_DOUBTFUL.search, texts)):
        raise ValueError("must be plain paths, without `..`, `~`, `$` or `*`")
    return texts


Texts = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1), BeforeValidator(_listed)
]
Folders = Annotated[Texts, AfterValidator(_folders)]


def _plain(text: str) -> str:
    """Without what only looks different: wide letters, ligatures, invisible marks."""
    if text.isascii():
        return text
    return "".join(
        c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf"
    )


def _folded(text: str) -> str:
    return re.sub(r"\s+", " ", _plain(text)).casefold()


def is_named(patterns: tuple[str, ...], name: str, *, wary: bool) -> bool:
    for pattern in patterns:
        pattern += "*" * pattern.endswith("/")
        pattern, said = (_folded(pattern), _folded(name)) if wary else (pattern, name)
        if fnmatchcase(said, pattern) or fnmatchcase(said, pattern.replace("**/", "")):
            return True
    return False


class Condition(Table):
    one_of: Texts | None = None
    none_of: Texts | None = None
    contains: Texts | None = None
    matches: Annotated[Texts, AfterValidator(_patterns)] | None = None
    inside: Folders | None = None
    outside: Folders | None = None
    relative_to: Annotated[str, Field(pattern="^/")] = ""
    above: FiniteFloat | None = None
    below: FiniteFloat | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.model_fields_set - {"relative_to"}:
            raise ValueError("needs a test, such as `one_of`, `contains` or `inside`")
        return self

    def holds(self, selector: str, details: Any, *, wary: bool) -> bool:
        """For any of the values if `wary`; else for each, and there must be one."""
        chosen = [*_select(details, selector.split("."))]
        is_search = wary and self.model_fields_set <= {"contains", "matches"}
        values = [leaf for value in chosen for leaf in _leaves(value, with_frames=is_search)]
        met = (self._is_met(_text(value), wary) for value in values)
        return any(met) if wary else bool(values) and all(met)

    def _is_met(self, text: str, wary: bool) -> bool:
        return (
            (not self.one_of or _is_among(text, self.one_of, wary))
            and not (self.none_of and _is_among(text, self.none_of, not wary))
            and (not self.contains or _contains(text, self.contains, wary))
            and (not self.matches or _matches(text, self.matches, wary))
            and (not self.inside or self._is_within(text, self.inside, wary))
            and not (self.outside and self._is_within(text, self.outside, not wary))
            and self._is_in_range(text, wary)
        )

    def _is_within(self, text: str, folders: tuple[str, ...], in_doubt: bool) -> bool:
        if _DOUBTFUL.search(text):
            return in_doubt
        path, *roots = (
            PurePosixPath(self.relative_to, re.sub("^/+", "/", one)) for one in (text, *folders)
        )
        return any(
            path.is_relative_to(root) if path.is_absolute() == root.is_absolute() else in_doubt
            for root in roots
        )

    def _is_in_range(self, text: str, in_doubt: bool) -> bool:
        if self.above is None and self.below is None:
            return True
        try:
            number = float(text)
        except ValueError:
            return in_doubt
        is_above = self.above is None or number > self.above
        is_below = self.below is None or number < self.below
        return in_doubt if math.isnan(number) else is_above and is_below


def _is_among(text: str, choices: tuple[str, ...], loosely: bool) -> bool:
    return text in choices or (loosely and _folded(text).strip() in map(_folded, choices))


def _contains(text: str, parts: tuple[str, ...], loosely: bool) -> bool:
    fold = _folded if loosely else str
    return any(map(fold(text).__contains__, map(fold, parts)))


def _matches(text: str, patterns: tuple[str, ...], loosely: bool) -> bool:
    if loosely:
        return any(re.search(one, form) for form in {text, _plain(text)} for one in patterns)
    return any(re.fullmatch(one, text) for one in patterns)


def _select(value: Any, steps: list[str]) -> Iterator[Any]:
    """Lists are passed through. Some programs ignore the case of a key, so this does."""
    if not steps or steps == ["**"]:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _select(item, steps)
    elif isinstance(value, dict):
        if steps[0] == "**":
            yield from _select(value, steps[1:])
        for key, inner in value.items():
            if steps[0] == "**":
                yield from _select(inner, steps)
            elif steps[0].casefold() in ("*", key.casefold()):
                yield from _select(inner, steps[1:])


def _leaves(value: Any, *, with_frames: bool) -> Iterator[Any]:
    """`with_frames`: also a table's keys, and a list as one line, as a command would be."""
    if isinstance(value, dict | list):
        if with_frames:
            yield " ".join(_text(item) for item in value if not isinstance(item, dict | list))
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner, with_frames=with_frames)
    elif value is not None:
        yield value
