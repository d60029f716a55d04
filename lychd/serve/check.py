"""How others learn that the resident Vessel runs: by a socket in the home."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lychd.home import Home
from lychd_base.errors import LychdError

PATIENCE = 5  # seconds
_NAME = "serve.socket"
_WELL, _UNWELL = b".", b"!"


@contextmanager
def _address(home: Home) -> Iterator[str]:
    """By way of its folder, since a socket's own path may have only 107 bytes."""
    folder = os.open(home.control, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{_NAME}"
    finally:
        os.close(folder)


@contextmanager
def listening(home: Home) -> Iterator[socket.socket]:
    (home.control / _NAME).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with _address(home) as address:
            listener.bind(address)
        listener.listen()
        listener.setblocking(False)
        yield listener


def answer(listener: socket.socket, *, is_well: bool) -> None:
    """Nothing is read, so nothing can be asked of the Vessel this way."""
    with suppress(OSError), listener.accept()[0] as caller:
        caller.send(_WELL if is_well else _UNWELL)


def ask(home: Home) -> None:
    if not is_well(home):
        raise LychdError(
            f"The resident Vessel of {home.root} runs, but its work crashes or its gateway "
            "is down.",
            "The output of `lychd serve` has the cause.",
        )


def is_well(home: Home) -> bool:
    """It raises if none answers."""
    try:
        with socket.socket(socket.AF_UNIX) as line, _address(home) as address:
            line.settimeout(PATIENCE)
            line.connect(address)
            said = line.recv(1)
    except (TimeoutError, BlockingIOError):
        raise LychdError(
            f"The resident Vessel of {home.root} does not answer.", "Restart `lychd serve`."
        ) from None
    except (FileNotFoundError, ConnectionError):
        said = b""
    if said:
        return said == _WELL
    raise LychdError(f"No resident Vessel runs in {home.root}.", "`lychd serve` starts one.")
