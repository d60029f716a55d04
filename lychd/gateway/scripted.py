"""A model on loopback that says what it is told to, for tests and the demo."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Said = str | dict[str, Any]  # text, or a whole message
_PIECE = 4  # characters in a chunk


class ScriptedModel:
    """The script is given each request, once for each choice. If it raises, the status is 500."""

    def __init__(self, script: Callable[[dict[str, Any]], Said] = lambda body: "Hello.") -> None:
        self.script = script
        self.requests: list[dict[str, Any]] = []
        model = self

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, kind, parts = model._respond(body)
                with suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Content-Type", kind)
                    self.end_headers()
                    self.wfile.writelines(part.encode() for part in parts)

            def log_message(self, *_: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)

    @property
    def settings(self) -> dict[str, str]:
        """For the Codex's [entity] `model`."""
        return {"url": f"http://127.0.0.1:{self._server.server_port}/v1", "name": "scripted"}

    @staticmethod
    def calling(*calls: tuple[str, dict[str, Any] | str]) -> dict[str, Any]:
        """A message that calls tools: each a name, and its arguments or their text."""
        texts = ((name, v if isinstance(v, str) else json.dumps(v)) for name, v in calls)
        made = [
            {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": text}}
            for n, (name, text) in enumerate(texts)
        ]
        return {"content": None, "tool_calls": made}

    def _respond(self, body: dict[str, Any]) -> tuple[int, str, list[str]]:
        self.requests.append(body)
        try:
            choices = [_choice(index, self.script(body)) for index in range(body.get("n") or 1)]
        except Exception as error:
            return 500, "application/json", [json.dumps({"error": {"message": repr(error)}})]
        asked, said = (len(json.dumps(part)) // _PIECE for part in (body["messages"], choices))
        usage = {"prompt_tokens": asked, "completion_tokens": said, "total_tokens": asked + said}
        head = {"id": "scripted", "object": "chat.completion", "created": 0, "model": "scripted"}
        if not body.get("stream"):
            whole = head | {"choices": choices, "usage": usage}
            return 200, "application/json", [json.dumps(whole)]
        head["object"] = "chat.completion.chunk"
        chunks = [head | {"choices": [piece]} for choice in choices for piece in _pieces(choice)]
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append(head | {"choices": [], "usage": usage})
        events = [f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]")]
        return 200, "text/event-stream", events

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


def _choice(index: int, said: Said) -> dict[str, Any]:
    message = {"role": "assistant", **({"content": said} if isinstance(said, str) else said)}
    ending = next((key for key in ("tool_calls", "function_call") if message.get(key)), "stop")
    return {"index": index, "message": message, "finish_reason": ending}


def _pieces(choice: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for delta in _deltas(choice["message"]):
        yield {"index": choice["index"], "delta": delta, "finish_reason": None}
    yield {"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}


def _deltas(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key, value in message.items():
        if key == "tool_calls":
            for index, call in enumerate(value):
                first, *rest = _function(call["function"])
                yield {key: [call | {"index": index, "function": first}]}
                yield from ({key: [{"index": index, "function": piece}]} for piece in rest)
        elif key == "function_call":
            yield from ({key: piece} for piece in _function(value))
        elif key != "role" and isinstance(value, str):
            yield from ({key: piece} for piece in _cut(value))
        else:
            yield {key: value}


def _function(function: dict[str, str]) -> list[dict[str, str]]:
    rest = [{"arguments": piece} for piece in _cut(function["arguments"])]
    return [{"name": function["name"], "arguments": ""}, *rest]


def _cut(text: str) -> list[str]:
    return [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
