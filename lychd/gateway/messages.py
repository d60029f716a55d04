"""The parts of a model's message: its texts and its tool calls, whole or in pieces."""

import json
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]
CALLS = ("tool_calls", "function_call")  # the second is the older form
_LABELS = ("role", "id", "type", "name")  # some servers repeat these in every piece


def add(message: Message, delta: Message) -> None:
    """Join a streamed piece to what came before it."""
    for key, piece in delta.items():
        before = message.get(key)
        if key == "tool_calls":
            for call in piece or []:
                add(_continued(message.setdefault(key, []), call), call)
        elif piece is None or (key in _LABELS and piece == before):
            continue
        elif isinstance(piece, dict):
            add(message.setdefault(key, {}), piece)
        elif isinstance(piece, str | list) and before:
            message[key] = before + piece
        else:
            message[key] = piece


def _continued(calls: list[Message], piece: Message) -> Message:
    """Some servers give no index, or the same to each, so a new id begins a new call too."""
    for call in reversed(calls):
        is_same = not (piece.get("id") and call.get("id")) or piece["id"] == call["id"]
        if is_same and piece.get("index") in (None, call.get("index")):
            return call
    calls.append({})
    return calls[-1]


def text(value: Any) -> str:
    """All the words of a field, which may be a list of parts."""
    return value if isinstance(value, str) else "".join(_words(value))


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _words([inner for key, inner in value.items() if key not in ("id", "type")])
    elif isinstance(value, list):
        for inner in value:
            yield from _words(inner)


def tool(call: Message) -> tuple[str, dict[str, Any]]:
    """Its name, and its `arguments`: or `unreadable`, if they have no one certain meaning."""
    if call.get("custom") and not call.get("function"):
        return text(call["custom"].get("name")), {"arguments": {"input": call["custom"]["input"]}}
    function = {} if call.get("custom") else call.get("function") or {}
    name, given = function.get("name"), function.get("arguments")
    name = name if isinstance(name, str) else ""
    raw = given if isinstance(given, str) else json.dumps(given or {})
    try:
        found = json.loads(raw.strip() or "{}", object_pairs_hook=_distinct)
        # NaN, half a character, and depths that a reader of it may not reach
        json.dumps(found, allow_nan=False, ensure_ascii=False).encode()
        if isinstance(found, dict):
            return name, {"arguments": found}
    except (ValueError, RecursionError):
        pass
    return name, {"unreadable": raw}


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a repeated key, some programs take the first value and some the last."""
    if len(found := dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated")
    return found
