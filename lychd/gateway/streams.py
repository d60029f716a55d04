"""A streamed answer, as server-sent events. What the guards must see whole is held to its end."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from lychd.gateway import messages
from lychd.gateway.judging import Judge
from lychd.gateway.messages import CALLS, Message

DONE = b"[DONE]"
_BLANK_LINE = re.compile(rb"\n\r?\n|\r\r")
_ENVELOPE = ("id", "object", "created", "model")
Chunk = dict[str, Any]


class Events:
    """Cuts bytes into events, each exactly as it came."""

    def __init__(self) -> None:
        self.rest = bytearray()

    def feed(self, data: bytes) -> Iterator[bytes]:
        start = max(len(self.rest) - 2, 0)
        self.rest += data
        while found := _BLANK_LINE.search(self.rest, start):
            event, start = bytes(self.rest[: found.end()]), 0
            del self.rest[: len(event)]
            yield event


def data_of(event: bytes) -> bytes:
    lines = event.removeprefix(b"\xef\xbb\xbf").splitlines()
    return b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()


def event_of(chunk: Chunk) -> bytes:
    return b"data: " + json.dumps(chunk).encode() + b"\n\n"


def bare(answer: Chunk) -> Chunk:
    """Without the fields that LychD does not know: a server may repeat the text in those."""
    return {key: answer[key] for key in (*_ENVELOPE, "choices", "usage") if key in answer}


class Stream:
    """A tool call is whole only when the stream is: more could be added to any of them."""

    def __init__(self, judge: Judge, *, holds_text: bool) -> None:
        self.judge, self.holds_text = judge, holds_text
        self._held: dict[int, Message] = defaultdict(dict)  # by choice
        self._logprobs: dict[int, Message] = defaultdict(dict)
        self._said: dict[int, str] = defaultdict(str)
        self._endings: dict[int, str] = {}
        self._envelope: Chunk = {}
        self._sent = 0.0
        self._last: list[Chunk] = []  # those that came after an ending, such as the usage

    @property
    def is_whole(self) -> bool:
        return bool(self._endings) and self._endings.keys() == self._held.keys()

    def take(self, chunk: Chunk) -> bytes:
        """What can be sent of it now. An empty piece each second tells that work goes on."""
        chunk = bare(chunk) if self.holds_text else chunk
        self._envelope = {key: chunk[key] for key in _ENVELOPE if key in chunk} or self._envelope
        if not chunk.get("choices") and self._endings:
            self._last.append(chunk)
            return b""
        choices = [*map(self._take, chunk.get("choices") or [])]
        is_empty = choices and not (chunk.get("usage") or any(one["delta"] for one in choices))
        if is_empty and time.monotonic() < self._sent + 1:
            return b""
        self._sent = time.monotonic()
        return event_of(chunk | {"choices": choices})

    def _take(self, choice: dict[str, Any]) -> dict[str, Any]:
        index, delta = int(choice.get("index") or 0), choice.get("delta") or {}
        held = [key for key in delta if key in CALLS or (self.holds_text and key != "role")]
        messages.add(self._held[index], {key: delta[key] for key in held})
        delta = {key: value for key, value in delta.items() if key not in held}
        self._said[index] += messages.text(delta.get("content"))
        self.judge.reply.text = self._said[0]  # in case it breaks off
        if ending := choice.get("finish_reason"):
            self._endings[index] = ending
        if self.holds_text:
            messages.add(self._logprobs[index], choice.get("logprobs") or {})
            choice = {}
        choice.pop("message", None)  # some servers repeat the whole answer there
        return choice | {"index": index, "delta": delta, "finish_reason": None}

    def release(self) -> bytes:
        chunks = []
        for index, message in self._held.items():
            ending = {"index": index, "delta": {}, "finish_reason": self._endings.get(index)}
            if self._logprobs[index]:
                ending["logprobs"] = self._logprobs[index]
            self.judge.choice(ending, message, self._said[index])
            if calls := message.get("tool_calls"):  # clients take a gap for a missing piece
                message["tool_calls"] = [call | {"index": n} for n, call in enumerate(calls)]
            if message:
                chunks.append({"index": index, "delta": message, "finish_reason": None})
            chunks.append(ending)
        for call in self.judge.reply.tool_calls:
            call.pop("index", None)
        sent = [self._envelope | {"choices": [choice]} for choice in chunks] + self._last
        return b"".join(map(event_of, sent))
