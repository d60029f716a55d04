"""What `host install` settled for a home. The file exists for as long as systemd runs the home."""

from pathlib import Path
from typing import Self

from lychd.home import Home
from lychd.records import Record
from lychd_base import files
from lychd_base.errors import LychdError


class Hosting(Record):
    home: Path
    name: str  # begins the name of each unit
    system: bool  # system units, or the user's own
    folder: Path  # of the unit files
    runtime: Path  # the manager's runtime folder, which a reboot empties
    python: Path  # LychD's
    user: str = ""  # the body's own, with system units
    unit: str = ""  # the operator's, repointed to run the first process
    after: tuple[str, ...] = ()

    @classmethod
    def of(cls, home: Home) -> Self | None:
        try:
            found = cls.model_validate_json(file(home).read_bytes())
        except FileNotFoundError:
            return None
        except ValueError:
            raise LychdError(
                f"{file(home)} is damaged.", "Delete it, then run `lychd host install` again."
            ) from None
        return found if found.home == home.root else None  # a copy has no say over these units

    def save(self, home: Home) -> None:
        files.write(file(home), self.model_dump_json(indent=1))

    @property
    def reactor(self) -> str:
        return f"{self.name}-reactor.service"

    @property
    def inbox(self) -> str:
        return f"{self.name}-reactor.path"

    @property
    def vessel(self) -> str:
        return f"{self.name}-vessel.service"

    @property
    def socket(self) -> str:
        return f"{self.name}-listen.socket"

    @property
    def quadlets(self) -> Path:
        """Where Quadlet looks: under /etc, or the user's configuration folder."""
        return self.folder.parents[1] / "containers/systemd"

    @property
    def permits(self) -> Path:
        """A process's unit starts only while the Reactor keeps a file for it here."""
        return self.runtime / "lychd" / self.name


def file(home: Home) -> Path:
    return home.root / "host.json"
