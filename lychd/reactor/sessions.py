"""Tell the body's sessions on its PostgreSQL server from foreign ones.

Only the server is asked, so it makes no difference where the body runs or what hides its processes.
"""

import time
from collections.abc import Iterator, Sequence

from lychd import stores
from lychd.body import Body
from lychd_base.errors import LychdError
from lychd_snapshots.postgres import clients
from lychd_snapshots.postgres.clients import Client
from lychd_snapshots.postgres.server import APPLICATION, Server, Unreachable

PASSING = 1.0  # seconds for which a client may be there and not count, such as a probe
PATIENCE = 30.0  # once the service is down, waiting is better than giving up
_UNNAMING = {"asyncpg", "pg8000"}  # drivers that ignore PGAPPNAME


def _is_alike(client: Client, server: Server) -> bool:
    return client.role == server.address.user


def _is_own(client: Client, server: Server, bodies: Sequence[Body]) -> bool:
    names = {name for body in bodies for name in body.codex.phylactery.own_clients}
    if client.application in (bodies[0].client_name, *names):
        return True
    may_be_unnamed = any(_UNNAMING & body.generation.manifest.pins.keys() for body in bodies)
    plain = (APPLICATION, "") if may_be_unnamed else (APPLICATION,)
    return _is_alike(client, server) and client.application in plain


def require_none_foreign(*bodies: Body, first: bool = False) -> None:
    """While the body still runs. At the `first` start its role may be the old service's."""
    for server in stores.servers(*bodies).values():
        for found in _looks(server, PASSING):
            foreign = [
                client
                for client in found
                if not (_is_own(client, server, bodies) or (first and _is_alike(client, server)))
            ]
            if not foreign:
                break
        else:
            hint = " If it is the body's own, add its name to `own_clients` under [phylactery]."
            raise _in_use(server, foreign, hint)


def require_none(*bodies: Body, patience: float = PATIENCE) -> bool:
    """Once the body has stopped. Its sessions end with it, so whatever stays is foreign.

    Returns whether a foreign one was there, and may have written before it left.
    """
    visited = False
    for server in stores.servers(*bodies).values():
        for left in _looks(server, patience):
            if not left:
                break
            for client in left:
                if not _is_own(client, server, bodies):
                    visited = True
                elif _is_alike(client, server):
                    clients.interrupt(server, client)
        else:
            raise _in_use(server, left)
    return visited


def require_old_service_gone(body: Body) -> None:
    for server in stores.servers(body).values():
        for found in _looks(server, PASSING):
            old = [c for c in found if _is_alike(c, server) and c.application != APPLICATION]
            if not old:
                break
        else:
            raise LychdError(
                f"The old service seems to be running still: {server.address} is in use by "
                f"{old[0]}.",
                "Stop it, then run `lychd up` again.",
            )


def await_servers(*bodies: Body) -> None:
    """A restart of the server may be the very reason for going back."""
    deadline = time.monotonic() + PATIENCE
    for server in stores.servers(*bodies).values():
        while time.monotonic() < deadline:
            try:
                server.exists()
                break
            except Unreachable:
                time.sleep(0.5)


def _looks(server: Server, seconds: float) -> Iterator[list[Client]]:
    deadline = time.monotonic() + seconds
    yield clients.connected(server)
    while time.monotonic() < deadline:
        time.sleep(0.05)
        yield clients.connected(server)


def _in_use(server: Server, by: Sequence[Client], more: str = "") -> LychdError:
    return LychdError(
        f"Another client is connected to {server.address}, so the data cannot be changed safely: "
        f"{'; '.join(map(str, by[:5]))}.",
        f"Close it first.{more}",
    )
