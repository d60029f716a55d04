"""A throw-away PostgreSQL server, itself a job in the Tomb, which other jobs reach by a socket.

It runs only while a job or a survey needs it. Unapproved code can be its superuser, so nothing
in its folder is trusted.
"""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lychd import sandbox
from lychd.body import Body
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_snapshots.postgres import address, dumps, likeness, programs
from lychd_snapshots.postgres.saved import Saved
from lychd_snapshots.postgres.server import Server, require_driver, value
from lychd_tomb.job import Ended, Job, Mount, visible
from lychd_tomb.returns import last_words

SOCKETS = Path("/run/lychd/postgresql")  # where a job finds the socket
ADMIN = "lychd_tomb"
START_PATIENCE = 120
_INSIDE = Path("/run/lychd/server")
_SOCKET = f".s.PGSQL.{address.DEFAULT_PORT}"
# It stops once nobody holds the pipe `leash` open, so also when LychD is killed.
_SCRIPT = f"""
set -e; exec 3<leash
[ -e data ] || "$1/initdb" -D data -U {ADMIN} -A trust -E UTF8 --locale=C --no-sync >/dev/null
(read -r _ <&3 || kill -INT $$) &
exec "$1/postgres" -D data -k {_INSIDE} -h '' -p {address.DEFAULT_PORT} -F -c autovacuum=off \\
    -c full_page_writes=off -c wal_level=minimal -c max_wal_senders=0
"""


class StageServer:
    """With the saved database in it, or else an empty one."""

    def __init__(
        self, body: Body, scratch: Path, saved: Saved | None, private: Sequence[Path]
    ) -> None:
        require_driver()
        phylactery = body.codex.phylactery
        assert phylactery.url and phylactery.address
        self._body, self._private, self._live = body, private, phylactery.address
        self._folder, self._sockets = scratch / "server", scratch / "sockets"
        for folder in (self._folder, self._sockets):
            folder.mkdir()
            folder.chmod(0o755)
        self.mount = Mount(self._sockets, SOCKETS)
        self.variables = {phylactery.env: address.redirected(phylactery.url, SOCKETS)}
        user, database = self._live.user, self._live.database
        like = saved.record.like if saved else likeness.Likeness(owner=user)
        self._programs = programs.find(like.version, phylactery.program_folder)
        with self.running(phylactery.timeout, ADMIN) as server:
            with server.beside("template1").session() as session:
                likeness.imitate(session, like, user, database)
                oid = value(session, "SELECT oid FROM pg_database WHERE datname = %s", database)
            if saved:
                self._load(server, saved, scratch / "entries")
                with server.session() as session:
                    likeness.hand_over_extensions(session, like)
        # The server opens this file for each client of the database, and at no other time.
        self.threshold = self._folder / f"data/base/{oid}/PG_VERSION"

    def _load(self, server: Server, saved: Saved, list_file: Path) -> None:
        listed = dumps.entries(self._programs, saved.dump)
        # A user mapping holds the password for another server.
        wanted = (one for one, entry in listed.items() if not entry.startswith("USER MAPPING "))
        options = ["--exit-on-error", dumps.choose(wanted, list_file), "--no-tablespaces"]
        try:
            server.run(self._programs / "pg_restore", *options, saved.dump)
        except LychdError as error:
            said = error.message.replace(str(server.address), "the copy")
            raise LychdError(
                f"The copy of {self._live} could not be loaded in the Tomb. {said}",
                "This host's PostgreSQL needs the same extensions as the live server.",
            ) from None

    @contextmanager
    def running(self, seconds: float, role: str = "") -> Iterator[Server]:
        """Yields the database, by default as the live role sees it, which may not be all of it."""
        leash = self._folder / "leash"
        for leftover in (leash, self._folder / _SOCKET, self._sockets / _SOCKET):
            files.remove(leftover)
        os.mkfifo(leash)
        held, folder = os.open(leash, os.O_RDWR), os.open(self._sockets, os.O_PATH)
        # A socket's path is limited to 107 bytes, which a home's can exceed.
        host = f"/proc/{os.getpid()}/fd/{folder}"
        at = replace(self._live, host=host, port=address.DEFAULT_PORT, user=ADMIN, security={})
        with ThreadPoolExecutor(1) as pool:
            try:
                job = self._job(seconds + START_PATIENCE)
                self._await(Server(at), pool.submit(sandbox.run, self._body.codex, job))
                yield Server(replace(at, user=role or self._live.user))
            finally:
                os.close(folder)
                files.remove(leash)  # or a server that starts late would wait at it
                os.close(held)

    def _job(self, seconds: float) -> Job:
        manifest = self._body.generation.manifest
        mounts = [*visible(*self._installation()), Mount(self._folder, _INSIDE, True)]
        argv: list[str | Path] = ["/bin/sh", "-c", _SCRIPT, "sh", self._programs]
        return Job(
            manifest.python, manifest.python_prefix, argv, _INSIDE, seconds, mounts,
            {"PATH": "/usr/bin:/bin"}, hidden=self._private,
        )  # fmt: skip

    def _installation(self) -> list[Path]:
        """What the Tomb must be shown of it. It sees /usr anyway."""
        prefix = self._programs.parent
        if prefix.is_relative_to("/usr"):
            return []
        parts = [self._programs, *(p for p in (prefix / "lib", prefix / "share") if p.is_dir())]
        if any(path.is_relative_to(part) for path in self._private for part in parts):
            raise LychdError(
                f"PostgreSQL is installed in {prefix}, among private files that the Tomb must "
                "not see.",
                "Install it in a folder of its own.",
            )
        return parts

    def _await(self, server: Server, job: "Future[Ended]") -> None:
        from psycopg import pq

        theirs, ours = self._folder / _SOCKET, self._sockets / _SOCKET
        deadline = time.monotonic() + START_PATIENCE
        while not job.done() and time.monotonic() < deadline:
            if not os.path.lexists(ours) and os.path.lexists(theirs):
                # Beyond the server's reach, so it cannot turn this into a link to a live one.
                os.link(theirs, ours, follow_symlinks=False)
                if not stat.S_ISSOCK(ours.lstat().st_mode):
                    break
            if os.path.lexists(ours) and pq.PGconn.ping(server.conninfo.encode()) == pq.Ping.OK:
                return
            time.sleep(0.02)
        said = last_words(job.result().output) if job.done() else "it does not answer"
        raise LychdError(f"The throw-away PostgreSQL server did not start in the Tomb: {said}")
