"""Turn a command of the Codex into a process. The trial boot and the Reactor both do."""

from __future__ import annotations

import re
import socket

BACKLOG = 4096
# Puts the socket, which arrives as stdin, where systemd would: descriptor 3.
_PASS_SOCKET = "exec 3<&0 </dev/null; export LISTEN_FDS=1 LISTEN_PID=$$; "


def shell(command: str, *, with_socket: bool = False) -> list[str]:
    # A plain command replaces its shell, so that LISTEN_PID is the command's own.
    plain = not re.search(r"[;&|()\n]|^\s*(\w+=|exec\b|exit\b|!|\.\s)", command)
    prefix = (_PASS_SOCKET if with_socket else "") + ("exec " if plain else "")
    return ["/bin/sh", "-c", prefix + command]


def listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host.strip("[]"), int(port)), family=family, backlog=BACKLOG)
