"""The rules for TOML. Text is spliced, so comments and layout stay; tomlkit judges it by key."""

from collections.abc import Iterator
from functools import lru_cache

import tomlkit
from tomlkit.exceptions import TOMLKitError

from lychd.smith.merge.blocks import Block, Blocks
from lychd.smith.merge.framing import BOM
from lychd.smith.merge.inline import Inline
from lychd.smith.merge.statements import Statement, flat
from lychd.smith.merge.tokens import TOML

Values = dict[tuple[str, ...], object]


class Toml(Blocks):
    method = "TOML by key"

    def parse(self, text: str) -> Block:
        *entries, end = flat(TOML.logical_lines(text), TOML)
        top: list[Statement] = []
        table = top
        comments: list[Statement] = []
        for entry in entries:
            if entry.sort == "#":
                comments.append(entry)
                continue
            words = [token.strip("'\"") for token in entry.head if token[:1] != "#"]
            if words[:1] == ["["]:
                entry.sort, entry.unique = "table", words[1:2] != ["["]
                # The tables of an array share their name, so it is no key.
                entry.key = "".join(words) if entry.unique else ""
                top += [*comments, entry]
                table = entry.body
            else:
                entry.key, entry.unique = "".join(words).partition("=")[0], True
                table += [*comments, entry]
            comments = []
        table += comments
        return [*top, end]

    def code(self, base: Statement, ours: Statement, theirs: Statement, indent: str) -> str:
        return Inline(TOML, self.methods).line(base.code, ours.code, theirs.code)


@lru_cache(maxsize=4)  # a merge asks for each version more than once
def values(text: str) -> Values | str:
    """Each value under its full key, or why the text is not TOML."""

    def leaves(table: dict[str, object], *path: str) -> Iterator[tuple[tuple[str, ...], object]]:
        for key, value in table.items():
            yield from (
                leaves(value, *path, key) if isinstance(value, dict) else [((*path, key), value)]
            )

    try:
        return dict(leaves(tomlkit.parse(text.removeprefix(BOM)).unwrap()))
    except (TOMLKitError, RecursionError) as error:
        return str(error)


def misplaced(base: str, ours: str, theirs: str, result: str) -> str:
    """A key that at most one side changed, and that the result has otherwise."""
    tables = [
        table for table in map(values, (base, ours, theirs, result)) if isinstance(table, dict)
    ]
    if len(tables) < 4:
        return "a version of the file is not valid TOML"
    old, mine, yours, new = tables
    for key in old | mine | yours | new:
        before, one, other, after = (repr(table.get(key)) for table in tables)
        if len({before, one, other}) < 3 and after != (other if one == before else one):
            return f"the result would not have `{'.'.join(key)}` as the sides left it"
    return ""
