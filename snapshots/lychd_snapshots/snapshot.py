"""A snapshot: a folder with a copy of each store, and a manifest of checksums."""

import shutil
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from lychd_base import files
from lychd_base.errors import LychdError
from lychd_snapshots import sqlite
from lychd_snapshots.copying import contents, copy

SPARE_BYTES = 32 << 20


class Manifest(BaseModel):
    format: int = 1
    copies: dict[str, str]  # store: its copy within the snapshot, missing if the store was absent
    checksums: str  # one digest over every file


@dataclass(frozen=True)
class Snapshot:
    folder: Path

    def exists(self) -> bool:
        return self.folder.exists()

    def take(
        self, stores: Mapping[str, Path], *, durable: bool = True, salvage: bool = False
    ) -> None:
        """Copy the stores. The folder appears only when it is complete.

        With `salvage`, a database that SQLite cannot read is copied byte for byte.
        """
        staged = files.staging(self.folder)
        (staged / "stores").mkdir(parents=True)
        copies = {name: f"stores/{n}-{path.name}" for n, (name, path) in enumerate(stores.items())}
        try:
            for name, path in stores.items():
                if path.exists():
                    copy(path, staged / copies[name], durable=durable, salvage=salvage)
            files.sync(staged / "stores")
            manifest = Manifest(copies=copies, checksums=_checksums(staged))
            files.write(staged / "manifest.json", manifest.model_dump_json(indent=1))
        except BaseException:
            files.remove(staged)
            raise
        files.publish(staged, self.folder)

    @property
    def stores(self) -> dict[str, Path]:
        return {name: self.folder / path for name, path in self._manifest().copies.items()}

    def verify(self) -> None:
        if _checksums(self.folder) != self._manifest().checksums:
            raise LychdError(f"The snapshot {self.folder} is damaged: its checksum differs.")

    def restore(self, stores: Mapping[str, Path]) -> None:
        """Make the stores, which nobody may have open, equal to the copies. Safe to repeat."""
        self.verify()
        for name, saved in self.stores.items():
            live = stores[name].resolve()  # a link stays, and what it leads to is replaced
            if saved.is_dir() and live.is_dir():
                for child in live.iterdir():  # in place: the folder may be a mount point
                    files.remove(child)
                copy(saved, live, quiet=True, durable=True)
                continue
            staged = files.staging(live)
            if saved.exists():
                copy(saved, staged, quiet=True, durable=True)
            # SQLite would replay a stale write-ahead log over the restored file.
            for suffix in (*sqlite.SIDE_FILES, ""):
                files.remove(Path(f"{live}{suffix}"))
            if saved.exists():
                files.publish(staged, live)

    def _manifest(self) -> Manifest:
        try:
            return Manifest.model_validate_json((self.folder / "manifest.json").read_bytes())
        except (OSError, ValueError):
            raise LychdError(f"The snapshot {self.folder} is missing or damaged.") from None


def _checksums(folder: Path) -> str:
    root = folder / "stores"
    names = [name for name, status in contents(root) if not stat.S_ISDIR(status.st_mode)]
    return files.digest([(name, files.file_digest(root / name)) for name in sorted(names)])


def require_space(where: Path, stores: Mapping[str, Path], copies: int) -> None:
    needed = copies * sum(map(files.size, stores.values())) + SPARE_BYTES
    free = shutil.disk_usage(where).free
    if free < needed:
        raise LychdError(
            f"The disk of {where} has {free >> 20} MiB free; safe copies of the data need "
            f"{needed >> 20} MiB.",
            "Free some space (`lychd gc` may help) and retry.",
        )
