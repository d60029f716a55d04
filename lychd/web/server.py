"""Serve the application on a socket that the resident Vessel holds."""

import asyncio
import socket
from collections.abc import Callable

import uvicorn

from lychd.gateway.current import Current
from lychd.web import app

KEEP_ALIVE = 120  # seconds; longer than clients do, or both would close and send at one moment


class Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """New connections are the next server's. Those that it has get to ask once more."""
        for server in self.servers:
            server.close()
        await asyncio.sleep(0.1)
        self.config.timeout_lame_duck = 1 if self.server_state.connections else 0
        await super().shutdown(sockets)


def run(current: Current, listener: socket.socket, ready: Callable[[], None]) -> int:
    """Until SIGTERM, and then until each answer that it has begun is whole."""
    config = uvicorn.Config(
        app.build(current, ready),
        lifespan="on",
        ws="none",
        log_level="error",
        access_log=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE,
    )
    Server(config).run([listener])
    return 0
