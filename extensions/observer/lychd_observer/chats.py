"""OpenAI-style logs: a conversation to a line, or a request that repeats the ones before it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from lychd_observer.fields import NO, Fields, digest, named, role_word, text_of, word

_OF_ALL = ("entity", "time", "private", "model", "scaffold", "run")  # of a line's messages
_LOOKED_AT = 100  # recorded conversations that begin alike, for each one in the file
# Whether an entity's recorded thread is another conversation than these ids, begun at this time.
Differs = Callable[[str, str, list[str], object], bool]


class Chats:
    """For one file. A message gets its id from all that was said before it."""

    def __init__(self, thread: str | None, differs: Differs) -> None:
        self._thread, self._differs = thread, differs
        self._ends: dict[str, str] = {}  # the thread that has reached this point
        self._openings: Counter[str] = Counter()
        self._calls: dict[tuple[str, str], dict[str, object]] = {}  # when each opening was said
        self._answers: dict[tuple[str, str], object] = {}  # each thread's last
        self._passed: defaultdict[str, list[str]] = defaultdict(list)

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
        """What a call adds to its thread. A client may send all its history, the end, or none."""
        last = pairs[-1][0]
        key, time = (word(last, "entity"), thread), last.get("time")
        heard, before = self._calls.setdefault(key, {}), self._answers.get(key)
        self._answers[key] = last["text"]
        answers = [n for n, (row, _) in enumerate(pairs[:-1]) if role_word(row) == "assistant"]
        if answers and heard:
            known = [n for n in answers if pairs[n][0]["text"] == before]  # calls may be missing
            return pairs[(known or answers)[-1] + 1 :]
        if heard.setdefault(pairs[0][1], time) != time:
            return [(row, digest(point, time)) for row, point in pairs]  # it was said again
        return pairs

    def _unnamed(self, rows: list[Fields], points: list[str]) -> str:
        thread = next((self._ends.pop(p) for p in reversed(points) if p in self._ends), None)
        thread = self._ends[points[-1]] = thread or self._begun(rows, points)
        return thread

    def _begun(self, rows: list[Fields], points: list[str]) -> str:
        """A conversation of another file may have begun with the same words, or be this one."""

        def differs(thread: str) -> bool:
            pairs = zip(rows, points[1:], strict=True)
            ids = [word(row, "id") or digest(thread, point) for row, point in pairs]
            # In a later call, the history has the time of that call.
            time = rows[0].get("time") if len(rows) < 3 else None
            return self._differs(word(rows[0], "entity"), thread, ids, time)

        passed = self._passed[opening := points[:3][-1]]
        if thread := next((one for one in passed if not differs(one)), None):
            passed.remove(thread)
            return thread
        while True:
            self._openings[opening] += 1
            if not differs(thread := f"chat-{digest(opening, self._openings[opening])[:12]}"):
                return thread
            passed.append(thread)
            del passed[:-_LOOKED_AT]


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
