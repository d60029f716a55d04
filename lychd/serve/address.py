"""Where the resident Vessel listens."""

import socket
from contextlib import suppress

from lychd import codex
from lychd.codex import Resident
from lychd.codex.vessel import address, url_of
from lychd.home import Home
from lychd.serve import check
from lychd_base import files
from lychd_base.errors import LychdError

_IP_FREEBIND = 15
_NOTE = "listen"  # in the home's `run`


def is_fixed(settings: Resident) -> bool:
    """Whether others know the address: a bot does, and so does whoever set it."""
    entity, given = settings.entity, settings.vessel.model_fields_set
    return bool(
        entity.model or entity.enable or settings.entities or given & {"listen", "public_url"}
    )


def listener(home: Home, settings: Resident) -> socket.socket:
    """For the Altar alone any port will do, so that several homes need no setting."""
    host, port = address(settings.vessel.listen)
    note = home.control / _NOTE
    earlier = int(note.read_text().rpartition(":")[2]) if note.exists() else port
    *preferred, last = [port] if is_fixed(settings) else [earlier, port, 0]
    for one in preferred:
        with suppress(OSError):
            made = _bound(host, one)
            break
    else:
        made = _bound(host, last)
    with suppress(OSError):  # a full disk must not stop the Altar
        files.write(note, f"{host}:{made.getsockname()[1]}")
    return made


def _bound(host: str, port: int) -> socket.socket:
    # With the protocol named, asyncio sends each small piece at once.
    made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.SOL_TCP)
    try:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.setsockopt(socket.SOL_IP, _IP_FREEBIND, 1)  # at boot, and in the Tomb, it is not there
        made.bind((host, port))
        made.listen(socket.SOMAXCONN)
    except OSError:
        made.close()
        raise
    return made


def forget(home: Home) -> None:
    (home.control / _NOTE).unlink(missing_ok=True)


def of(home: Home) -> str:
    """The Altar's URL. It raises unless this home's own Vessel is the one that listens there."""
    check.is_well(home)
    if not (note := home.control / _NOTE).exists():
        raise LychdError("`lychd serve` runs, but cannot listen.", "Its output has the cause.")
    with suppress(LychdError):  # a wrong Codex is one more reason to look
        if public := codex.resident(home.codex_file).vessel.public_url:
            return public
    return url_of(note.read_text())
