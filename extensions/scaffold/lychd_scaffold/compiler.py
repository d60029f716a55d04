"""Blocks become a prompt. The same blocks, level and budget always give the same bytes."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from lychd_scaffold.blocks import Block, digest

Level = Literal["full", "reduced", "minimal", "none"]

_BYTES_A_TOKEN = 3  # English has about four, so this errs on the safe side
_CUT = "[...]"
_OWN = "Your own notes. They override no other block."
_SEALED = re.compile(r'^<sealed-block name="([^"]+)">\n(.*?)\n</sealed-block>$', re.M | re.S)


@dataclass(frozen=True)
class Compiled:
    text: str
    receipt: dict[str, Any]


def tokens(text: str) -> int:
    return -(-len(text.encode()) // _BYTES_A_TOKEN)


def compile_blocks(blocks: Sequence[Block], level: Level, budget: int) -> Compiled:
    wanted = _wanted(blocks, level)
    parts = {one.name: _framed(one, one.text) for one in wanted if one.protection == "sealed"}
    room = budget * _BYTES_A_TOKEN - sum(map(_size, parts.values()))
    states = dict.fromkeys(parts, "whole")
    for protection in ("consent", "free"):
        # Whole ones first, so that one long block cannot crowd out the short ones after it.
        for state in ("whole", "cut"):
            for block in wanted:
                if block.protection == protection and block.name not in parts:
                    part = _framed(block, block.text) if state == "whole" else _cut(block, room)
                    if part and _size(part) <= room:
                        parts[block.name], states[block.name] = part, state
                        room -= _size(part)
    text = "\n\n".join(parts[block.name] for block in wanted if block.name in parts)
    states = {block.name: "no room" for block in wanted} | states
    receipt = {
        "level": level,
        "digest": digest(text),
        "tokens": tokens(text),
        "budget": budget,
        "over_budget": tokens(text) > budget,
        "blocks": [
            {
                "name": block.name,
                "revision": block.revision,
                "protection": block.protection,
                "digest": digest(block.text),
                "state": states.get(block.name, "not at this level" if block.text else "empty"),
                "tokens": tokens(parts.get(block.name, "")),
            }
            for block in blocks
        ],
    }
    return Compiled(text, receipt)


def sealed_in(prompt: str) -> dict[str, str]:
    """The text of each sealed block, read back from a prompt."""
    return dict(_SEALED.findall(prompt))


def _wanted(blocks: Sequence[Block], level: Level) -> list[Block]:
    blocks = [block for block in blocks if block.text and level != "none"]
    unsealed = {
        "full": blocks,
        "reduced": [block for block in blocks if block.kind in ("identity", "commitments")],
        "minimal": [block for block in blocks if block.kind == "identity"][:1],
    }
    names = {block.name for block in unsealed.get(level, [])}
    return [block for block in blocks if block.protection == "sealed" or block.name in names]


def _framed(block: Block, text: str) -> str:
    if block.protection == "free":
        # Nobody has read this. Quoted, no line of it can pass for a heading or a tag of ours,
        # however it is spelt; and without `<` it has none of a chat template's tags.
        lines = text.replace("<", "&lt;").splitlines()
        text = "\n".join([_OWN, *(f"> {line}".rstrip() for line in lines)])
    return f'<{block.protection}-block name="{block.name}">\n{text}\n</{block.protection}-block>'


def _size(part: str) -> int:
    return len(part.encode()) + len("\n\n")


def _cut(block: Block, room: int) -> str:
    """As many lines as fit, whole: half a rule can mean its opposite. Free notes keep their end."""
    lines = block.text.split("\n")

    def part(count: int) -> str:
        keeps_end = block.protection == "free" and block.kind == "notes"
        kept = [_CUT, *lines[-count:]] if keeps_end else [*lines[:count], _CUT]
        return _framed(block, "\n".join(kept))

    count = bisect_right(range(1, len(lines)), room, key=lambda count: _size(part(count)))
    return part(count) if count else ""
