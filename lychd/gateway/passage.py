"""One call of the model, from the extensions' changes to the guards' verdicts.

It does no talking itself, so that the server and a command can both carry it: `begin`, `receive`
the response, `feed` it each piece, `finish`, and whatever happens, `end`.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2

from lychd.entity.host import Host
from lychd.entity.records import Call, Refusal, Reply
from lychd.gateway import judging, messages, streams
from lychd.gateway.endpoint import Endpoint, Unanswered
from lychd_base.errors import LychdError

LONGEST_ANSWER = 64 << 20  # bytes


class Passage:
    def __init__(self, host: Host, call: Call) -> None:
        self.host, self.call, self.reply = host, call, Reply()
        self.endpoint = Endpoint(host, call.entity)
        self.is_over = self.is_stream = self._is_guarded = False
        self._judge, self._events = judging.Judge(host, call, self.reply), streams.Events()
        self._began, self._size, self._status = time.monotonic(), 0, 0
        self._whole = bytearray()

    def begin(self, timeout: float) -> httpx2.Request:
        call, name = self.call, self.endpoint.model.name
        self.reply.model = name
        self.host.each("before_call", may_refuse=True, call=call)
        self._is_guarded = bool(self.host.enabled and self.host.guards)
        if self._is_guarded and not self._judge.permit("call", name, origin=call.origin):
            why = judging.why(self.reply.withheld[0][1])
            raise Refusal(f"LychD did not call the model. {why}".strip())
        holds_text = self._is_guarded and self._judge.holds_text()
        self._stream = streams.Stream(self._judge, holds_text=holds_text)
        try:
            return self.endpoint.request(call.body, timeout)
        except (TypeError, RecursionError, httpx2.InvalidURL) as error:
            raise LychdError(f"The request to the model could not be made: {error}.") from None

    def receive(self, response: httpx2.Response) -> None:
        self._status, kind = response.status_code, response.headers.get("content-type", "")
        self.is_stream = response.is_success and kind.lower().startswith("text/event-stream")

    def feed(self, data: bytes) -> bytes:
        """What the caller gets now."""
        self._size += len(data)
        if self._size > LONGEST_ANSWER:
            raise Unanswered(f"The answer is over the limit of {LONGEST_ANSWER >> 20} MiB.")
        if self.is_stream:
            return b"".join(map(self._event, self._events.feed(data)))
        self._whole += data
        return b""

    def finish(self) -> bytes:
        """What the caller gets last. The extensions have heard of the reply by then."""
        if self.is_stream:
            last = self._event(bytes(self._events.rest))
            if self.is_over:
                return last
            if self._stream.is_whole:
                return last + self._release()
            if self._is_guarded and not self.reply.error:
                raise Unanswered("The model's answer broke off.")
            self.end("The model's answer broke off.")
            return last
        last = self._answer(bytes(self._whole))
        self.end()
        return last

    def end(self, error: str = "") -> None:
        if self.is_over:
            return
        self.is_over, reply = True, self.reply
        reply.error, reply.seconds = reply.error or error, time.monotonic() - self._began
        for name in self.host.enabled:
            with self.host.isolated(name):
                self.host.call(name, "after_call", call=self.call, reply=reply)

    def _answer(self, raw: bytes) -> bytes:
        if not 200 <= self._status < 300:
            return self._error(raw)
        with self._reading():
            if (answer := self._noted(raw)).get("error") and not answer.get("choices"):
                return self._error(raw)
            for choice in answer["choices"]:
                self._judge.choice(choice, choice["message"])
            answer = streams.bare(answer) if self.reply.withheld else answer
            return json.dumps(answer).encode() if self._is_guarded else raw
        return self._error(raw)

    def _event(self, raw: bytes) -> bytes:
        if self.is_over:
            return b"" if self._is_guarded else raw
        if not (data := streams.data_of(raw)):
            return self.endpoint.redacted(raw)  # some servers send a line `error:`
        if data == streams.DONE:
            return self._release() + raw
        with self._reading():
            if (chunk := self._noted(data)).get("error"):
                self._error(data)
                said = streams.event_of({"error": chunk["error"]}) if self._is_guarded else raw
                return self.endpoint.redacted(said)
            sifted = self._stream.take(chunk)
            return sifted if self._is_guarded else raw
        return self.endpoint.redacted(raw)

    def _release(self) -> bytes:
        held = b""
        if not self.reply.error:  # or what is held may be only a part
            with self._reading():
                held = self._stream.release()
        self.end()
        return held if self._is_guarded else b""

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """What cannot be read cannot be judged, so it passes only where there is no guard."""
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            if self._is_guarded:
                raise Unanswered(
                    "The model's answer is no chat completion, so the wards cannot judge it.",
                    "See that the `url` in the Codex is that of an OpenAI-compatible API.",
                ) from None

    def _noted(self, raw: bytes) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(raw.decode("utf-8-sig", "replace"))
        self.reply.model = messages.text(found.get("model")) or self.reply.model
        self.reply.usage = dict(found.get("usage") or self.reply.usage)
        return found

    def _error(self, raw: bytes) -> bytes:
        raw = self.endpoint.redacted(raw)
        said = raw.decode(errors="replace")
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            said = str(json.loads(raw)["error"]["message"])
        self.reply.error = f"The model's server said ({self._status}): {said.strip()[:500]}"
        return raw
