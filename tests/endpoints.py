"""A scripted model on loopback, to inject answers and faults that a real one gives at random."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()


class Endpoint:
    """Answers in turn with the script's items, repeating the last: JSON, text, a status or HANG."""

    def __init__(self):
        self.script, self.requests, self.headers = [], [], []
        self.closing = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.endpoint = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    @property
    def questions(self):
        contents = (request["messages"][-1]["content"] for request in self.requests)
        return [json.loads(c if isinstance(c, str) else c[0]["text"]) for c in contents]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        endpoint = self.server.endpoint
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        endpoint.requests.append(request)
        endpoint.headers.append(self.headers)
        item = endpoint.script.pop(0) if len(endpoint.script) > 1 else endpoint.script[0]
        if item is HANG:
            endpoint.closing.wait()
        elif isinstance(item, int):
            self.answer(item, {"error": {"type": "error", "message": "scripted"}})
        else:
            text = item if isinstance(item, str) else json.dumps(item)
            shape = anthropic if "/messages" in self.path else openai
            self.answer(200, {"id": "1", "model": request["model"], **shape(text)})

    def answer(self, status, document):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "10")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


def openai(text):
    message = {"role": "assistant", "content": text}
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        "usage": {"prompt_tokens": 900, "completion_tokens": 100, "total_tokens": 1000},
    }


def anthropic(text):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 900, "output_tokens": 100},
    }
