"""The parts of a SQLite schema that no pragma reports, read from the statements that made them."""

import re
from collections.abc import Iterator
from itertools import accumulate

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|('(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]"""
    r"""|[\w$]+|[<>=!|]+|\S)""",
    re.DOTALL,
)
_DEPTH = {"(": 1, ")": -1}


def of_table(sql: str) -> Iterator[str]:
    """Checks, collations and generated columns, whatever their names, layout and place."""
    words = _words(sql)
    inside, options = _parenthesised(words[words.index("(") :])
    yield from (option for option in ("strict", "without rowid") if option in " ".join(options))
    column = inside[0]
    while inside:
        word, *inside = inside
        if word == ",":
            column = inside[0]
        elif word == "collate" and _plain(inside[:1]) != "binary":
            yield f"{_plain([column])} collate {_plain(inside[:1])}"
        elif word in ("check", "as") and inside[:1] == ["("]:
            expression, inside = _parenthesised(inside)
            subject = "check" if word == "check" else f"{_plain([column])} as"
            yield f"{subject} ({_plain(expression)})"
        elif word == "(":
            _, inside = _parenthesised([word, *inside])


def of_index(sql: str) -> Iterator[str]:
    """The whole index, where it is more than a list of columns."""
    words = _words(sql)
    keys, condition = _parenthesised(words[words.index("(") :])
    keys = [word for word in keys if word != "asc"]
    if condition or {*keys[1::2]} - {","}:
        yield f"index ({_plain(keys)}) {_plain(condition)}".strip()


def _words(sql: str) -> list[str]:
    """Less the comments. Quotes stay on, so that a name is never taken for a keyword."""
    return [word if word[0] == "'" else word.lower() for word in _TOKEN.findall(sql) if word]


def _parenthesised(words: list[str]) -> tuple[list[str], list[str]]:
    """What the opening parenthesis holds, and what follows its end."""
    depths = accumulate(_DEPTH.get(word, 0) for word in words)
    end = next(place for place, depth in enumerate(depths) if not depth)
    return words[1:end], words[end + 1 :]


def _plain(words: list[str]) -> str:
    while words[:1] == ["("] and not _parenthesised(words)[1]:
        words = words[1:-1]
    return " ".join(word[1:-1] if word[0] in '"`[' else word for word in words)
