"""The listening socket that outlasts each generation, in whose queue requests wait."""

from __future__ import annotations

import ctypes
import select
import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .launch import BACKLOG

SO_ATTACH_FILTER, SO_DETACH_FILTER = 26, 27
TCP_MD5SIG_EXT, TCP_MD5SIG_FLAG_PREFIX = 32, 1
# Classic BPF, on a TCP header: drop a packet that opens a connection, and keep every other.
_NO_NEW_CONNECTIONS = [
    (0x30, 0, 0, 13),  # load the flags
    (0x54, 0, 0, 0x12),  # keep SYN and ACK
    (0x15, 0, 1, 0x02),  # SYN alone?
    (0x06, 0, 0, 0),  # then drop it
    (0x06, 0, 0, 0xFFFFFFFF),
]
TO_DRAIN, TO_READ, TO_CLOSE = 1.0, 0.1, 2.0  # seconds that a server gets for each


@contextmanager
def paused(held: socket.socket) -> Iterator[None]:
    """Keep new connections away while a server stops.

    A server that is told to stop drops those which it has accepted and not yet read. A client
    whose first packet goes unanswered sends it again a second later, and so only waits.
    """
    held.listen(BACKLOG)
    _keep_out(held)
    limit = threading.Timer(TO_CLOSE, _let_in, [held])  # clients retry ever more rarely
    try:
        deadline = time.monotonic() + TO_DRAIN
        while select.select([held], [], [], 0)[0] and time.monotonic() < deadline:
            time.sleep(0.005)
        time.sleep(TO_READ)
        limit.start()
        yield
    finally:
        limit.cancel()
        reset(held)


def reset(held: socket.socket) -> None:
    """Undo what a server did to it: many shorten the queue, or make it non-blocking."""
    held.listen(BACKLOG)
    held.setblocking(True)
    _let_in(held)


def _keep_out(held: socket.socket) -> None:
    code = b"".join(struct.pack("HBBI", *line) for line in _NO_NEW_CONNECTIONS)
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(_NO_NEW_CONNECTIONS), ctypes.addressof(buffer))
    try:
        held.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
    except PermissionError:  # newer kernels filter TCP only with CAP_NET_ADMIN
        _ask_for_signature(held, b"paused")


def _ask_for_signature(held: socket.socket, key: bytes) -> None:
    """Of every new client. None has the key, so their packets are dropped. No key undoes it."""
    anyone = struct.pack("H126xBBHi80s", held.family, TCP_MD5SIG_FLAG_PREFIX, 0, len(key), 0, key)
    with suppress(OSError):  # none was asked for; or the kernel cannot, and the stop must go on
        held.setsockopt(socket.IPPROTO_TCP, TCP_MD5SIG_EXT, anyone)


def _let_in(held: socket.socket) -> None:
    _ask_for_signature(held, b"")
    with suppress(FileNotFoundError):  # it was not paused
        held.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
