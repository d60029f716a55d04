"""OpenAI-style logs: a conversation to a line, or a request that repeats the ones before it."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from lychd_observer.fields import NO, Fields, digest, named, role_word, text_of, word

_OF_ALL = ("entity", "time", "private", "model", "scaffold", "run")  # of a line's messages


class Chats:
    """For one file. A message gets its id from all that was said before it."""

    def __init__(self, thread: str | None, differs: Callable[[str, str, list[str]], bool]) -> None:
        """`differs` tells whether an entity's thread has gone another way than these ids do."""
        self._thread, self._differs = thread, differs
        self._ends: dict[str, str] = {}  # the thread that has reached this point
        self._openings: Counter[str] = Counter()
        self._calls: dict[tuple[str, str], dict[str, object]] = {}  # when each point was reached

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
        shared: Fields = {"text": ""} | {key: about[key] for key in _OF_ALL if key in about}
        rows = [shared | {key: v for key, v in one.items() if v is not None} for one in turns]
        if not rows:
            return
        if word(about, "private").lower() not in NO:
            rows[0]["private"] = about["private"]
        keys = {key.strip().casefold() for key in value} if isinstance(value, dict) else set()
        is_call = bool(keys & {"request", "response", "choices"})
        name = word(about, "thread") or ("" if is_call else word(about, "id")) or self._thread
        thread = name or self._unnamed(rows, points)
        pairs = [*zip(rows, points[1:], strict=True)]
        for row, point in self._unheard(thread, pairs) if is_call and name else pairs:
            yield {"id": digest(thread, point), **row, "thread": thread}

    def _unheard(self, thread: str, pairs: list[tuple[Fields, str]]) -> list[tuple[Fields, str]]:
        """What a call adds to its thread. A client may send all of the history, its end, or none."""
        last = pairs[-1][0]
        heard = self._calls.setdefault((word(last, "entity"), thread), {})
        answers = [n for n, (row, _) in enumerate(pairs[:-1]) if role_word(row) == "assistant"]
        time = last.get("time")
        if answers and heard:
            pairs = pairs[answers[-1] + 1 :]
        elif heard.get(pairs[0][1], time) != time:
            return [(row, digest(point, time)) for row, point in pairs]  # it was said again
        for _, point in pairs:
            heard.setdefault(point, time)
        return pairs

    def _unnamed(self, rows: list[Fields], points: list[str]) -> str:
        thread = next((self._ends.pop(p) for p in reversed(points) if p in self._ends), None)
        opening = digest(points[:3][-1], rows[0].get("time"))
        while thread is None:
            self._openings[opening] += 1
            thread = f"chat-{digest(opening, self._openings[opening])[:12]}"
            # A conversation in another file may have begun with the same words.
            pairs = zip(rows, points[1:], strict=True)
            ids = [word(row, "id") or digest(thread, point) for row, point in pairs]
            if self._differs(word(rows[0], "entity"), thread, ids):
                thread = None
        self._ends[points[-1]] = thread
        return thread


def _messages(value: Any) -> list[Any] | None:
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        return None
    parts = {key.strip().casefold(): part for key, part in value.items()}
    try:
        if "messages" not in (request := _body(parts.get("request", parts))) or "role" in parts:
            return None
        sent = [*map(dict, request["messages"])]
    except (TypeError, ValueError):
        raise ValueError("messages must be a list of objects with a role and a content") from None
    try:
        response = _body(parts.get("response") or parts)
        if response is not parts and not (response.get("choices") or response.get("error")):
            raise KeyError
        answers = [one["message"] for one in (response.get("choices") or [])[:1]]
        when = {"created": response["created"]} if "created" in response else {}
        return [when | one for one in [*sent, *answers]]
    except (TypeError, KeyError, AttributeError):
        raise ValueError('the response must be like {"choices": [{"message": ...}]}') from None


def _body(part: Any) -> Any:
    """A batch wraps its requests and responses."""
    return part["body"] if isinstance(part, dict) and isinstance(part.get("body"), dict) else part
