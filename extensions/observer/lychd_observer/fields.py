"""From a row or a message, under the names that people give its parts, to an event."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from lychd_observer.store import Observed, Role
from lychd_observer.times import joined

Fields = dict[str, Any]
_CIRCUMSTANCES = ("model", "run", "perturbation", "scaffold", "seconds")
_SCAFFOLDS = ("full", "reduced", "minimal", "none")
_NAMES = {  # where a row has several of one line, the first is meant
    "id": "id event_id message_id",
    "thread": "thread thread_id conversation_id conversation session_id session chat_id channel",
    "role": "role",
    "text": "text content message body",
    "entity": "entity",
    "speaker": "speaker name author",
    "time": "time timestamp datetime date_time created_at created create_time",
    "date": "date",
    "kind": "kind",
    "private": "private is_private",
    "data": "data",
    "tool_calls": "tool_calls",
    **{name: name for name in _CIRCUMSTANCES},
}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("entity", "assistant", "bot", "ai", "model"), "entity"),
    **dict.fromkeys(("system", "developer", "tool", "function"), "system"),
}
NO = ("", "0", "false", "no", "n", "off", "none")
_YES = ("1", "true", "yes", "y", "on", "x", "private")


@lru_cache(256)
def meanings(keys: tuple[str, ...]) -> dict[str, str]:
    """For each field that is there, the key that it has."""
    plain = {re.sub(r"[\W_]", "", key.casefold()): key for key in reversed(keys)}
    return {
        field: plain[name]
        for field, names in _NAMES.items()
        for name in reversed(names.replace("_", "").split())
        if name in plain
    }


def named(row: object) -> Fields:
    if not isinstance(row, Mapping):
        raise ValueError("an object is expected here, with a role and a text")
    fields = {field: row[key] for field, key in meanings(tuple(row)).items()}
    if date := fields.pop("date", None):
        fields["time"] = joined(str(date), str(fields.get("time") or "").strip())
    return fields


def observed(fields: Fields, entity: str, thread: str) -> Observed:
    """With no time, and perhaps no id. Raises ValueError."""
    if not (said_by := role_word(fields)):
        raise ValueError("the role is missing")
    if not (role := _ROLES.get(said_by)):
        raise ValueError(f"the role is {said_by[:40]!r}, and must be user or entity")
    tools = tool_names(fields.get("tool_calls"))
    if fields.get("text") is None and not tools:
        raise ValueError("the text is missing")
    text = text_of(fields.get("text"))
    is_tool = said_by in ("tool", "function") or bool(tools and not text)
    usual = "tool" if is_tool else "note" if role == "system" else "message"
    if (private := word(fields, "private").lower()) not in (*NO, *_YES):
        raise ValueError(f"private is {private[:40]!r}, and must be true or false")
    if "thread" in fields and not word(fields, "thread"):
        raise ValueError("the thread is empty")
    data = _data(fields)
    if role == "user" and data.get("perturbation"):
        usual = "perturbation"
    return Observed(
        word(fields, "entity") or entity,
        word(fields, "thread") or thread,
        role,
        text,
        word(fields, "id"),
        word(fields, "speaker"),
        word(fields, "kind").lower() or usual,
        data=data | ({"tools": tools} if tools else {}),
        private=private in _YES,
    )


def word(fields: Fields, name: str) -> str:
    if (value := fields.get(name)) is None:
        return ""
    if isinstance(value, list | dict):
        raise ValueError(f"the {name} must be a text or a number")
    return str(value).strip()


def role_word(fields: Fields) -> str:
    return unicodedata.normalize("NFKC", word(fields, "role")).lower().rstrip(".:")


def text_of(content: object) -> str:
    """The words of a message. Of a picture or a sound, only that there was one."""
    if isinstance(content, list):
        return "\n".join(map(_part, content))
    if isinstance(content, dict | bool):
        raise ValueError("the text must be a text, or a list of parts")
    return "" if content is None else str(content)


def _part(part: object) -> str:
    if not isinstance(part, dict):
        return str(part)
    text = part.get("text", part.get("refusal"))
    return text if isinstance(text, str) else f"[{part.get('type', 'attachment')}]"


def tool_names(calls: object) -> list[str]:
    return [name for name, _ in tool_calls(calls)]


def tool_calls(calls: object) -> Iterable[tuple[str, str]]:
    """The name and arguments of each."""
    for call in calls if isinstance(calls, list) else []:
        if isinstance(call, dict) and isinstance(used := call.get("function", call), dict):
            yield str(used.get("name", "")), str(used.get("arguments", ""))


def _data(fields: Fields) -> dict[str, Any]:
    if not isinstance(data := fields.get("data") or {}, dict):
        raise ValueError("data must be an object")
    given: Fields = {name: text for name in _CIRCUMSTANCES if (text := word(fields, name))}
    if (family := given.get("perturbation", "").lower()) in NO:
        given.pop("perturbation", None)
    elif family in _YES:
        given["perturbation"] = True  # there was one, and its family is not said
    if level := given.get("scaffold"):
        if level.lower() not in _SCAFFOLDS:
            raise ValueError(f"scaffold is {level[:40]!r}, and must be {' or '.join(_SCAFFOLDS)}")
        given["scaffold"] = level.lower()
    if seconds := given.get("seconds"):
        if not re.fullmatch(r"\d{1,9}([.,]\d+)?([eE]-\d+)?", seconds):
            raise ValueError(f"seconds is {seconds[:40]!r}, and must be a number")
        given["seconds"] = float(seconds.replace(",", "."))
    return data | given


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:20]
