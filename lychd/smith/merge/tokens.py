"""Cut Python or TOML into tokens, keeping every character. The guard judges the grammar."""

import re
from keyword import iskeyword

from lychd.smith.merge.align import Form

# Atomic groups, since Python before 3.11.5 mishandles a possessive repeat of a group.
_DOUBLE = r'"""(?>(?:[^"\\]++|\\.|"(?!""))*)"""|"(?>(?:[^"\\\n]++|\\\r?.)*)"'
_SINGLE = _DOUBLE.replace('"', "'")
_OPERATOR = r"\*\*=?|//=?|>>=?|<<=?|->|\.\.\.|[-+*/%&|^@<>=!:]="
_NUMBER = r"\.?\d(?>(?:[eE][-+]|[\w.])*)"


class Lexer:
    def __init__(self, string: str, word: str) -> None:
        token = rf"{string}|{word}|{_OPERATOR}|[^\s#]"
        self.strings = re.compile(rf"#[^\r\n]*+|({string})", re.DOTALL)
        self.spaced = re.compile(rf"((?>(?:\s++|\\\r?\n|#[^\r\n]*+)*))({token}|\Z)", re.DOTALL)
        self._tokens = re.compile(rf"#[^\r\n]*+|{token}", re.DOTALL)
        self._structure = re.compile(rf"{string}|#[^\n]*+|\\\r?\n|[][(){{}}\n]", re.DOTALL)

    def logical_lines(self, text: str) -> list[str]:
        found, start, depth = [], 0, 0
        for mark in self._structure.finditer(text):
            if mark[0] in "([{":
                depth += 1
            elif mark[0] in ")]}":
                depth -= 1
            elif mark[0] == "\n" and depth <= 0:
                found.append(text[start : mark.end()])
                start = mark.end()
        return [*found, text[start:]] if text[start:] else found

    def form(self, code: str) -> Form:
        """The same for code that differs only in spacing, quotes and the commas that end lists."""
        found: list[str] = []
        for token in self._tokens.findall(code):
            if token in ")]}" and found[-1:] == [","] and _spare_comma(found, token):
                found.pop()
            if token != "\\":
                found.append(_requoted(token) if token[-1] in "'\"" else token.rstrip())
        return tuple(found)


def _spare_comma(tokens: list[str], closer: str) -> bool:
    """`(a,)` and `x[a,]` need their comma; `f(a,)` and `(a, b,)` do not."""
    depth = 0
    for at in range(len(tokens) - 2, -1, -1):
        depth += (tokens[at] in ")]}") - (tokens[at] in "([{")
        if depth < 0:
            return closer == "}" or follows_value(tokens[at - 1] if at else "") == (closer == ")")
        if depth == 0 and tokens[at] == ",":
            break
    return True


def follows_value(previous: str) -> bool:
    """Whether a bracket after this token opens a call or a subscript."""
    return previous in (")", "]") or (previous.isidentifier() and not iskeyword(previous))


def _requoted(token: str) -> str:
    if token[0] == "#":
        return token
    token = re.sub(r"^[uU]|^[bB][rR]", lambda found: found[0][::-1].strip("uU"), token)
    if token[-1] == "'" and '"' not in token and "\\'" not in token:
        quotes = "'''" if token.endswith("'''") else "'"
        prefix, _, inside = token.removesuffix(quotes).partition(quotes)
        return prefix + inside.join(['"' * len(quotes)] * 2)
    return token


def is_string(token: str) -> bool:
    return token[-1:] in ("'", '"') and token[0] != "#"


PYTHON = Lexer(rf"[rRbBuUfFtT]{{0,2}}(?:{_DOUBLE}|{_SINGLE})", rf"{_NUMBER}|\w++")
TOML = Lexer(rf"{_DOUBLE}|'''.*?'''|'[^'\n]*+'", r"\d[\w:.+-]*+|[\w-]++")
