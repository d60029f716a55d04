"""A running `lychd serve`, and a server that takes its notifications."""

import json
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sites import eventually, free_port

TOKEN = "inbox-token-of-the-magus"


@contextmanager
def served(handler):
    """Yields the HOST:PORT at which the handler answers."""
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", free_port()), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Inbox:
    def __init__(self):
        self.letters, self.refused, self.is_down, self.url = [], 0, False, None

    @contextmanager
    def open(self):
        inbox = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                letter = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if is_down := inbox.is_down:
                    inbox.refused += 1
                else:
                    inbox.letters.append(letter)
                self.send_response(500 if is_down else 200)
                self.end_headers()

        with served(Handler) as address:
            self.url = f"json://{address}/{TOKEN}"
            yield self

    @property
    def titles(self):
        return [letter["title"].removeprefix("LychD: ") for letter in self.letters]

    def wait(self, title):
        eventually(lambda: title in self.titles, 180)
        return self.letters[self.titles.index(title)]["message"]


class Resident:
    def __init__(self, site):
        self.site, self.process, self.log_file = site, None, site.root / "serve.log"

    @property
    def log(self):
        return self.log_file.read_text()

    def start(self):
        with self.log_file.open("ab") as log:
            before = self.log.count("... serving")
            self.process = subprocess.Popen(
                self.site.argv("serve"),
                env=self.site.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: self.log.count("... serving") > before or self.process.poll())
        assert self.process.poll() is None, self.log

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log
        assert "Traceback" not in self.log

    def polls(self, count=2):
        """Wait for so many more fetches, which shows that it has had its chance to act."""
        fetched = self.site.home / "crypt/dream/core/.jj/repo/store/git/FETCH_HEAD"
        stamps = {fetched.stat().st_mtime_ns // 500_000_000}
        eventually(
            lambda: (
                stamps.add(fetched.stat().st_mtime_ns // 500_000_000) or len(stamps) > count + 1
            ),
            180,
        )

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            print(self.log)
