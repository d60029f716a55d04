"""OpenAI-style logs: a conversation to a line, or a request that repeats the ones before it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from lychd_observer.fields import NO, Fields, digest, named, role_word, text_of, word

_OF_ALL = ("entity", "time", "private", "model", "scaffold", "run")  # of a line's messages


class Chats:
    """For one file. A message gets its id from all that was said before it."""

    def __init__(self, thread: str | None) -> None:
        self._thread = thread
        self._ends: dict[str, str] = {}  # the thread that has reached this point
        self._openings: Counter[str] = Counter()

    def rows(self, value: Any) -> Iterator[Fields]:
        """The events of one JSON value. Raises ValueError."""
        if (messages := _messages(value)) is None:
            yield named(value)
            return
        about = named(value) if isinstance(value, dict) else {}
        turns = [named(one) for one in messages]
        turns = [one for one in turns if role_word(one) not in ("system", "developer")]
        points = [""]
        for one in turns:
            points.append(digest(points[-1], role_word(one), text_of(one.get("text"))))
        is_call = isinstance(value, dict) and bool({"request", "response", "choices"} & {*value})
        name = word(about, "thread") or ("" if is_call else word(about, "id")) or self._thread
        thread = name or self._unnamed(points)
        for one, point in zip(turns, points[1:], strict=True):
            shared: Fields = {key: about[key] for key in _OF_ALL if key in about}
            row = {"text": "", **shared} | {key: v for key, v in one.items() if v is not None}
            if word(about, "private").lower() not in NO:
                row["private"] = about["private"]
            yield {"id": digest(thread, point), **row, "thread": thread}

    def _unnamed(self, points: list[str]) -> str:
        thread = next((self._ends.pop(p) for p in reversed(points) if p in self._ends), None)
        if thread is None:
            self._openings[opening := points[:3][-1]] += 1
            thread = f"chat-{digest(opening, self._openings[opening])[:12]}"
        self._ends[points[-1]] = thread
        return thread


def _messages(value: Any) -> list[Any] | None:
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        return None
    parts = {key.strip().casefold(): part for key, part in value.items()}
    try:
        if "messages" not in (request := parts.get("request", parts)) or "role" in parts:
            return None
        response = parts.get("response") or parts
        answers = [one["message"] for one in response.get("choices", [])[:1]]
        when = {"created": response["created"]} if "created" in response else {}
        return [when | one for one in [*request["messages"], *answers]]
    except (TypeError, KeyError, AttributeError):
        raise ValueError("messages must be a list of objects with a role and a content") from None
