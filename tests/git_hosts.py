"""A git host on loopback: git's own HTTP back end, and Git LFS downloads."""

import base64
import json
import os
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from residents import served
from sites import commit, git

PASSWORD = "pass-51c2e8-for-upstream"
LOGIN = "Basic " + base64.b64encode(f"magus:{PASSWORD}".encode()).decode()


def commit_large(folder, files):
    """Commit these files through the real git-lfs."""
    git(folder, "lfs", "install", "--local", "--skip-repo")
    git(folder, "lfs", "track", *files)
    head = commit(folder, "Large files", files)
    assert git(folder, "show", f"HEAD:{next(iter(files))}").startswith("version https://git-lfs")
    return head


@contextmanager
def git_host(root, *, private=False):
    """Serves the repositories in `root`. Yields its HOST:PORT, and the login of each request."""
    logins = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            logins.append(self.headers["Authorization"])
            path, _, query = self.path.partition("?")
            if private and logins[-1] != LOGIN:
                head, body = '401 No\r\nWWW-Authenticate: Basic realm="git"', b""
            elif path.endswith("/objects/batch"):
                head, body = (
                    "200 OK\r\nContent-Type: application/vnd.git-lfs+json",
                    self.batch(sent),
                )
            elif path.startswith("/large/"):
                head, body = "200 OK", next(root.glob(f"*/.git/lfs/*/*/*/{path[7:]}")).read_bytes()
            else:
                return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + self.git(path, query, sent))
            head = f"HTTP/1.0 {head}\r\nContent-Length: {len(body)}\r\n\r\n"
            return self.wfile.write(head.encode() + body)

        def batch(self, sent):
            objects = json.loads(sent)["objects"]
            for one in objects:
                href = f"http://{self.headers['Host']}/large/{one['oid']}"
                one["actions"] = {"download": {"href": href}}
            return json.dumps({"objects": objects}).encode()

        def git(self, path, query, sent):
            env = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(root),
                "GIT_HTTP_EXPORT_ALL": "1",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            }  # with no GIT_PROTOCOL it is an old server, which hands out no commit by its id
            return subprocess.check_output(["git", "http-backend"], env=env, input=sent)

        do_POST = do_GET

    with served(Handler) as address:
        yield address, logins
