"""The Vessel: an open home, with its journal and the lock that lets one command change it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lychd.home import Home
from lychd.journal import Journal
from lychd_base import files
from lychd_base.errors import LychdError

PATIENCE = 10  # seconds


class Busy(LychdError):
    pass


class Vessel:
    def __init__(self, home: Home, progress: Callable[[str], None] = lambda text: None) -> None:
        journal = Journal(home.journal_file) if home.journal_file.exists() else None
        if not (journal and journal.fact("bases")):  # an entity may be all that lives there
            raise LychdError(
                f"There is no LychD home at {home.root}.",
                "Make one with `lychd init URL` or `lychd init --adopt CHECKOUT`, or pass --home.",
            )
        if (mode := home.root.stat().st_mode) & 0o077:  # as after a restore from a backup
            home.root.chmod(mode & ~0o077)
        self.home, self.progress, self.journal = home, progress, journal

    @contextmanager
    def resident(self) -> Iterator[None]:
        """Held by `lychd serve` while it works."""
        held = files.lock(self.home.control / "round.lock", wait=True)
        assert held
        with held:
            yield

    def await_resident(self) -> None:
        """Let `serve` finish a cycle. Not for a command that would then mean another cycle."""
        if is_free := files.lock(self.home.control / "round.lock", wait=False):
            is_free.close()
        elif self._is_in_a_cycle():
            self.progress("waiting for `lychd serve` to finish its cycle")
            with self.resident():
                pass

    def _is_in_a_cycle(self) -> bool:
        return any(self.journal.cycles("preparing", "switching"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The kernel holds the lock for the process, so none is ever left stale."""
        deadline = time.monotonic() + PATIENCE
        while not (held := files.lock(self.home.control / "vessel.lock", wait=False)):
            # With no cycle at work it is soon free: `serve` takes it for a moment at each poll.
            if self._is_in_a_cycle() or time.monotonic() > deadline:
                raise Busy(
                    f"Another lychd command is at work in {self.home.root}.",
                    "Wait for it; `lychd status` shows how far it is. Nothing was changed.",
                )
            time.sleep(0.05)
        with held:
            files.remove(self.home.tomb)  # whatever a killed command left
            yield

    @property
    def bases(self) -> dict[str, str]:
        """For each repository, the upstream commit on which Local stands."""
        return dict(self.journal.fact("bases"))

    def set_bases(self, bases: dict[str, str]) -> None:
        self.journal.set_fact("bases", self.bases | bases)

    @property
    def has_started(self) -> bool:
        """Whether the body has ever been healthy here. Until then no data has moved in."""
        return bool(self.journal.fact("started"))
