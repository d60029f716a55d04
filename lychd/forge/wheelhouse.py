"""Wheels that the Tomb built from source releases, each build seeing only its own."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import parse_wheel_filename

from lychd.forge import locks
from lychd_base import files


@dataclass(frozen=True)
class Wheelhouse:
    folder: Path

    def wheels(self, pin: str) -> Iterator[Path]:
        return (wheel for wheel in [*self.folder.glob("*.whl")] if pin_of(wheel) == pin)

    def origin(self, pin: str) -> str:
        """The hash of the source release from which it was built, if it was."""
        path = self.folder / f"{pin}.origin"
        return path.read_text() if path.exists() else ""

    def store(self, wheel: Path, origin: str) -> None:
        for earlier in self.wheels(pin := pin_of(wheel)):
            files.remove(earlier)
        files.write(self.folder / f"{pin}.origin", origin)
        shutil.copyfile(wheel, staged := files.staging(self.folder / wheel.name))
        files.publish(staged, self.folder / wheel.name)


def pin_of(wheel: Path) -> str:
    name, version, _, _ = parse_wheel_filename(wheel.name)
    return locks.pin(name, str(version))
