"""For a process that lasts: the Codex and the host as they are now."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lychd import codex
from lychd.home import Home
from lychd_base.errors import LychdError

if TYPE_CHECKING:
    from lychd.entity.host import Host


def stamp(path: Path) -> object:
    """Changes when the file does. An empty one, such as a reader's log, counts as none."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None


def generation(home: Home) -> str | None:
    with suppress(OSError):
        return os.readlink(home.crypt / "current")
    return None


class Current:
    def __init__(self, home: Home, tell: Callable[[str], None]) -> None:
        self.home, self.tell = home, tell
        self._codex = codex.Resident()
        self._stamp: object = None
        self._host: Host | None = None
        self._generation: str | None = None
        self._lock = threading.RLock()

    def codex(self) -> codex.Resident:
        """The last one that was right. It is missing or empty for a moment as an editor saves."""
        with self._lock:
            if (now := stamp(self.home.codex_file)) and now != self._stamp:
                with suppress(LychdError):
                    read = codex.resident(self.home.codex_file)
                    self._codex = read if stamp(self.home.codex_file) == now else self._codex
                self._stamp = now
            return self._codex

    def host(self) -> "Host":
        """Work that has begun keeps the one that it began with."""
        from lychd.entity.host import Host

        with self._lock:
            settings, active = self.codex(), generation(self.home)
            if not self._host or self._host.codex != settings or self._generation != active:
                self._host, self._generation = Host(self.home, self.tell), active
                self._host.codex = settings
            return self._host
