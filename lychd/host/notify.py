"""Tell systemd that a service is ready, as sd_notify(3) does."""

import os
import socket


def ready() -> None:
    """The variable is taken away, so that no program of ours can speak in our name."""
    if address := os.environ.pop("NOTIFY_SOCKET", None):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", "\0" + address[1:] if address[0] == "@" else address)
