"""Copy a database on its own server by template, and put such a copy back by renaming."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from lychd_base.errors import LychdError
from lychd_base.files import digest
from lychd_snapshots.description import Database
from lychd_snapshots.postgres import properties, writes
from lychd_snapshots.postgres.describe import describe
from lychd_snapshots.postgres.server import (
    MAINTENANCE,
    Server,
    Session,
    has_database,
    literal,
    may_create,
    quoted,
    value,
)

_OWNS = "SELECT pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = %s"
_REPLICATES = """SELECT 1 FROM pg_database d WHERE datname = %s AND (
    d.oid IN (SELECT datoid FROM pg_replication_slots)
    OR d.oid IN (SELECT subdbid FROM pg_subscription))"""


@contextmanager
def _maintaining(server: Server) -> Iterator[Session]:
    with server.beside(MAINTENANCE).session() as session:
        # The server goes on with the last statement of a LychD that was killed. This waits for it.
        session.execute("SET lock_timeout = 0")
        key = int(digest("lychd", server.address.database)[:15], 16)
        session.execute("SELECT pg_advisory_lock(%s)", [key])
        yield session


def _spare(server: Server, purpose: str) -> str:
    return f"lychd_{purpose}_{digest(server.address.database)}"


def _create(session: Session, name: str, template: str, how: str = "") -> None:
    """A copy starts out open to every role, so it is closed until that has been revoked."""
    it = f"DATABASE {quoted(name)}"
    session.execute(f"CREATE {it} TEMPLATE {quoted(template)} ALLOW_CONNECTIONS false {how}")
    session.execute(f"REVOKE ALL ON {it} FROM PUBLIC; ALTER {it} ALLOW_CONNECTIONS true")


def _drop(session: Session, name: str) -> None:
    session.execute(f"DROP DATABASE IF EXISTS {quoted(name)}")


def obstacle(server: Server) -> str:
    """Why this way is closed, or nothing. Found by trying it on an empty database."""
    live, trial = server.address.database, _spare(server, "restoring")
    if live == MAINTENANCE:
        return f"the database {live} is the one from which others are renamed"
    try:
        with _maintaining(server) as session:
            if not may_create(session):
                return f"the role {server.address.user} may not create databases"
            if not value(session, _OWNS, live):
                return f"the role {server.address.user} does not own the database"
            if value(session, _REPLICATES, live):
                return "logical replication is tied to this very database"
            _drop(session, trial)
            try:
                _create(session, trial, "template0")
                server.beside(trial).version()  # pg_hba.conf may let the role into few databases
                with session.transaction(force_rollback=True):
                    properties.apply(session, trial, properties.read(session, live))
            finally:
                _drop(session, trial)
    except LychdError as error:
        return f"a copy could not take its place ({error.message.removesuffix('.')})"
    return ""


def take(server: Server, name: str, comment: str, *, salvage: bool) -> None:
    """Nobody may be connected."""
    with _maintaining(server) as session:
        # From version 15 on, the default reads each page, and stops at a damaged one.
        how = "STRATEGY file_copy" if salvage and session.info.server_version >= 150000 else ""
        _create(session, name, server.address.database, how)
        session.execute(f"COMMENT ON DATABASE {quoted(name)} IS {literal(comment)}")


def exists(server: Server, name: str) -> bool:
    with server.beside(MAINTENANCE).session() as session:
        return has_database(session, name)


def drop(server: Server, name: str) -> None:
    with _maintaining(server) as session:
        _drop(session, name)


def restore(server: Server, name: str, expected: Database | None, mark: str) -> None:
    """Swap in a copy of the clone, so that the clone stays and this can be repeated."""
    live = server.address.database
    staged, replaced = _spare(server, "restoring"), _spare(server, "replaced")
    with _maintaining(server) as session:
        _drop(session, staged)
        _retire(session, server)
        try:
            _create(session, staged, name)
            if expected and describe(server.beside(staged), rows=True) != expected:
                raise LychdError(f"The saved database {name} is damaged: its contents differ.")
            with session.transaction():  # so the live name is never without a database
                if has_database(session, live):
                    properties.apply(session, staged, properties.read(session, live))
                    session.execute(f"ALTER DATABASE {quoted(live)} RENAME TO {quoted(replaced)}")
                    session.execute(f"COMMENT ON DATABASE {quoted(replaced)} IS {literal(mark)}")
                session.execute(f"ALTER DATABASE {quoted(staged)} RENAME TO {quoted(live)}")
        finally:
            _drop(session, staged)
        _retire(session, server)


def _retire(session: Session, server: Server) -> None:
    """Drop the database that was replaced, unless it has been written to since its mark."""
    replaced = _spare(server, "replaced")
    query = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = %s"
    mark = value(session, query, replaced)
    if mark and mark != writes.mark(server.beside(replaced)):
        kept = f"{_spare(server, 'displaced')}_{os.urandom(4).hex()}"
        session.execute(f"ALTER DATABASE {quoted(replaced)} RENAME TO {quoted(kept)}")
    _drop(session, replaced)


def overtaken(server: Server) -> list[str]:
    """The replaced databases that were kept for that reason."""
    query = "SELECT datname FROM pg_database WHERE starts_with(datname, %s) ORDER BY 1"
    with server.beside(MAINTENANCE).session() as session:
        return [name for (name,) in session.execute(query, [_spare(server, "displaced")])]
