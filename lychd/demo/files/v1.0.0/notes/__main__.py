import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from notes import store

TITLE = "Notes"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"title": TITLE, "notes": store.texts()}).encode())

    def do_POST(self):
        store.add(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.do_GET()


def read_settings(lines):
    return dict(line.split("=", 1) for line in lines)


os.environ.update(read_settings(Path(".env").read_text().splitlines()))
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
