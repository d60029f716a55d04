"""Tell the body's sessions on its PostgreSQL server from foreign ones.

Only the server is asked, so it makes no difference where the body runs or what hides its processes.
"""

import time
from collections.abc import Sequence

from lychd import stores
from lychd.body import Body
from lychd_base.errors import LychdError
from lychd_snapshots.postgres import clients
from lychd_snapshots.postgres.clients import Client
from lychd_snapshots.postgres.server import APPLICATION, Server

PASSING = 1.0  # seconds for which a client may be there and not count, such as a probe
PATIENCE = 30.0  # once the service is down, waiting is better than giving up
_UNNAMING = {"asyncpg", "pg8000"}  # drivers that ignore PGAPPNAME


def _is_own(client: Client, server: Server, bodies: Sequence[Body]) -> bool:
    names = {name for body in bodies for name in body.codex.phylactery.own_clients}
    if client.application in (bodies[0].client_name, *names):
        return True
    may_be_unnamed = any(_UNNAMING & body.generation.manifest.pins.keys() for body in bodies)
    plain = (APPLICATION, "") if may_be_unnamed else (APPLICATION,)
    return client.role == server.address.user and client.application in plain


def require_none_foreign(*bodies: Body) -> None:
    """While the body still runs."""
    for server in stores.servers(*bodies).values():
        deadline = time.monotonic() + PASSING
        while foreign := [c for c in clients.connected(server) if not _is_own(c, server, bodies)]:
            if time.monotonic() > deadline:
                hint = " If it is the body's own, add its name to `own_clients` under [phylactery]."
                raise _in_use(server, foreign, hint)
            time.sleep(0.05)


def require_none(*bodies: Body, patience: float = PATIENCE) -> None:
    """Once the body has stopped. Its sessions end with it, so whatever stays is foreign."""
    for server in stores.servers(*bodies).values():
        deadline = time.monotonic() + patience
        while left := clients.connected(server):
            if time.monotonic() > deadline:
                raise _in_use(server, left)
            for client in left:
                if _is_own(client, server, bodies) and client.role == server.address.user:
                    clients.interrupt(server, client)
            time.sleep(0.05)


def require_old_service_gone(body: Body) -> None:
    for server in stores.servers(body).values():
        if alike := [one for one in clients.connected(server) if one.role == server.address.user]:
            raise LychdError(
                f"The old service seems to be running still: {server.address} is in use by "
                f"{alike[0]}.",
                "Stop it, then run `lychd up` again. No data was changed.",
            )


def _in_use(server: Server, by: Sequence[Client], more: str = "") -> LychdError:
    return LychdError(
        f"Another client is connected to {server.address}, so the data cannot be changed safely: "
        f"{'; '.join(map(str, by[:5]))}.",
        f"Close it first.{more}",
    )
