"""The daemon that most tests update: a list of items over HTTP, with no dependency."""

import json
import os
import sqlite3
import time  # noqa: F401  for the code that tests splice in
import urllib.parse
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

VERSION = "1"

# The lines between these settings keep their edits from conflicting.
# .
# .

GREETING = "hello"

# Only the live .env has content, so a release can misbehave there alone.
LIVE = Path(".env").exists() and bool(Path(".env").read_text())


def connect():
    return closing(sqlite3.connect(os.environ["DATABASE_URL"].removeprefix("sqlite:///")))


def price(cents):
    return cents / 100


def serve():
    with connect() as database:
        database.execute("SELECT count(*) FROM items")
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with connect() as database:
            items = [name for (name,) in database.execute("SELECT name FROM items ORDER BY id")]
        answer = {"version": VERSION, "greeting": GREETING, "items": items}
        if expression := urllib.parse.unquote(self.path.partition("?")[2]):
            answer = eval(expression)  # lets a test ask what the running process sees
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        name = self.rfile.read(int(self.headers["Content-Length"])).decode()
        with connect() as database, database:
            database.execute("INSERT INTO items (name) VALUES (?)", (name,))
        self.do_GET()


if __name__ == "__main__":
    serve()
