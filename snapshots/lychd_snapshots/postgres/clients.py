"""Who is connected to a database."""

from dataclasses import dataclass

from lychd_snapshots.postgres.server import APPLICATION, Server

# Autovacuum has no role, and gives way by itself.
_SESSIONS = """SELECT pid, usename, application_name, coalesce(host(client_addr), '')
    FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL"""


@dataclass(frozen=True)
class Client:
    pid: int  # of its process on the server
    role: str
    application: str
    host: str

    def __str__(self) -> str:
        origin = f" from {self.host}" if self.host else ""
        name = repr(self.application) if self.application else "an unnamed client"
        return f"{name} as {self.role}{origin} (server process {self.pid})"


def connected(server: Server) -> list[Client]:
    if not server.exists():
        return []
    with server.session() as session:
        return [Client(*row) for row in session.execute(_SESSIONS)]


def interrupt(server: Server, client: Client) -> None:
    """End a statement whose client may be dead, which the server notices only once it answers."""
    # The pg_dump or psql of a LychD that was killed is alive, and would go on.
    how = "pg_terminate_backend" if client.application == APPLICATION else "pg_cancel_backend"
    with server.session() as session:
        session.execute(f"SELECT {how}(%s)", [client.pid])
