"""The files that can be imported, each as rows with their line numbers."""

import csv
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from lychd.api import LychdError
from lychd_observer.fields import Fields, meanings, named
from lychd_observer.store import whole

LIMIT = 256 << 20  # characters in a line, or in a JSON document of many lines
_TITLE_LINES = 50
Lines = Iterator[tuple[int, str]]


class BadLine(ValueError):
    def __init__(self, line: int, why: object) -> None:
        super().__init__(f"line {line}: {why}")


def lines(file: TextIO, advice: str = ", or name its encoding with --encoding") -> Lines:
    """`file` is opened with errors="surrogateescape", so that a bad byte has a line."""
    for number, line in enumerate(iter(lambda: file.readline(LIMIT + 1), ""), 1):
        if len(line) > LIMIT:
            raise BadLine(number, f"it is over the limit of {LIMIT >> 20} MiB")
        if "\0" in line or (not line.isascii() and re.search("[\udc80-\udcff]", line)):
            raise BadLine(
                number, f"it is not {file.encoding.removesuffix('-sig')} text: "
                f"save the file as UTF-8{advice}",
            )  # fmt: skip
        yield number, line


def json_values(source: Lines) -> Iterator[tuple[int, Any]]:
    """Of JSON Lines, or of a document over many lines. A list gives each of its items."""
    is_first = True
    for number, line in source:
        if not (line := line.strip().lstrip("\ufeff")):  # files that were joined keep their marks
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            if is_first and (line.startswith("[") or line.endswith(("{", "[", ","))):
                yield from _document(number, line, source)
                return
            raise _not_json(number - 1, error) from None
        is_first = False
        yield from ((number, one) for one in (value if isinstance(value, list) else [value]))


def _document(first: int, start: str, rest: Lines) -> Iterator[tuple[int, Any]]:
    parts, size = [start, "\n"], 0
    for _, line in rest:
        parts.append(line)
        if (size := size + len(line)) > LIMIT:
            raise BadLine(first, f"the document is over {LIMIT >> 20} MiB: save it as JSON Lines")
    text, decoder, between = "".join(parts), json.JSONDecoder(), re.compile(r"[\s,]*")
    is_open = text.startswith("[")
    number, counted, place = first, 0, int(is_open)
    while (gap := between.match(text, place)) and (place := gap.end()) < len(text):
        number, counted = number + text.count("\n", counted, place), place
        if is_open and text[place] == "]":
            is_open, place = False, place + 1
            continue
        try:
            value, place = decoder.raw_decode(text, place)
        except (ValueError, RecursionError) as error:
            raise _not_json(first - 1, error) from None
        yield number, value
    if is_open:
        raise BadLine(number, "the file ends here, before its list does")


def _not_json(before: int, error: Exception) -> BadLine:
    why = getattr(error, "msg", "too large a value")
    return BadLine(before + getattr(error, "lineno", 1), f"it is not valid JSON ({why})")


def sheet_rows(source: Lines) -> Iterator[tuple[int, Fields]]:
    """Of CSV with any usual separator. What stands above the header is a title."""
    csv.field_size_limit(LIMIT)
    top, separator, header = _header(source)
    reader = csv.reader(
        (line for _, line in source), delimiter=separator, skipinitialspace=True, strict=True
    )
    while True:
        number = top + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise BadLine(number, f"its quotation marks do not pair up ({error})") from None
        if not any(cells) or cells[: len(header)] == header:
            continue
        if any(cells[len(header) :]):
            raise BadLine(
                number, f"it has more cells than the header: quote a text with {separator!r} in it"
            )
        yield number, named(dict(zip(header, cells, strict=False)))


def _header(source: Lines) -> tuple[int, str, list[str]]:
    for number, line in itertools.islice(source, _TITLE_LINES):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
            header = [cell.strip() for cell in cells]
            if {"role", "text"} <= (used := meanings(tuple(header))).keys():
                folded = [name.casefold() for name in header]
                if twice := [key for key in used.values() if folded.count(key.casefold()) > 1]:
                    raise BadLine(number, f"two columns are called {twice[0]!r}")
                while not header[-1]:
                    header.pop()
                return number, separator, header
    raise BadLine(1, "it is not JSON, and no header of a table names the columns role and text")


def texts_under(key: str, path: Path) -> list[str]:
    """Of a JSON Lines file in which each line has that key."""
    texts = []
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for line, value in json_values(lines(file, "")):
                pairs = value.items() if isinstance(value, dict) else ()
                text = next((one for name, one in pairs if name.strip().lower() == key), None)
                if not isinstance(text, str):
                    raise BadLine(line, f'it must be like {{"{key}": "some text"}}')
                texts.append(whole(text))
    except OSError as error:
        raise LychdError(f"Could not read {path}: {error.strerror}.") from None
    except BadLine as error:
        raise LychdError(f"{path}, {error}.", "Correct that and retry.") from None
    return texts
