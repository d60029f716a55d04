"""A model on loopback that says what it is told to, for tests and the demo."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Said = str | dict[str, Any]  # text, or a whole message


class ScriptedModel:
    def __init__(self, script: Callable[[dict[str, Any]], Said] = lambda body: "Hello.") -> None:
        self.script = script
        self.requests: list[dict[str, Any]] = []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.requests.append(body)
                said = model.script(body)
                message = {"content": said} if isinstance(said, str) else said
                choice = {"index": 0, "message": {"role": "assistant", **message}}
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps({"model": "scripted", "choices": [choice]}).encode())

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    @property
    def settings(self) -> dict[str, str]:
        """For the Codex's [entity] `model`."""
        return {"url": f"http://127.0.0.1:{self._server.server_port}/v1", "name": "scripted"}

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
