"""A snapshot: a folder with a copy of each store, and a manifest of checksums."""

import json
import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from lychd_base import files, formats
from lychd_base.errors import LychdError
from lychd_snapshots.copying import contents, copy, discard, put
from lychd_snapshots.postgres import clones
from lychd_snapshots.postgres.saved import RECORD, Saved
from lychd_snapshots.postgres.server import Server
from lychd_snapshots.stores import Copy, Store

SPARE_BYTES = 32 << 20


class Manifest(BaseModel):
    format: int = 1  # 2 if it has `servers`
    copies: dict[str, str]  # store: its copy within the snapshot, missing if the store was absent
    checksums: str  # one digest over every file
    servers: dict[str, str] = {}  # likewise for PostgreSQL databases
    names: str = ""  # a digest of the above: a wrong name would pass for an absent store

    def digest(self) -> str:
        return files.digest(self.copies, self.servers)


@dataclass(frozen=True)
class Snapshot:
    folder: Path

    def exists(self) -> bool:
        return self.folder.exists()

    def take(
        self,
        stores: Mapping[str, Store],
        *,
        durable: bool = True,
        salvage: bool = False,
        clone: bool = False,
    ) -> None:
        """Copy the stores. The folder appears only when it is complete.

        With `salvage`, a database that cannot be read is copied byte for byte. With `clone`, a
        PostgreSQL database, to which nobody may be connected, is copied on its server.
        """
        staged = Snapshot(self.folder.with_name(f".{self.folder.name}.lychd-partial"))
        staged.drop(stores)
        files.make_folder(staged.folder / "stores")
        manifest = Manifest(copies={}, checksums="")
        try:
            for n, (name, store) in enumerate(stores.items()):
                if isinstance(store, Path):
                    manifest.copies[name] = f"stores/{n}-{store.name}"
                    if store.exists():
                        target = staged.folder / manifest.copies[name]
                        copy(store, target, durable=durable, salvage=salvage)
                elif store.exists():
                    manifest.format, manifest.servers[name] = 2, f"stores/postgresql-{n}"
                    saved = Saved(staged.folder / manifest.servers[name])
                    if clone:
                        saved.take_clone(store, self.folder, salvage=salvage)
                    else:
                        saved.take_dump(store, durable=durable)
            files.sync(staged.folder / "stores")
            manifest.checksums, manifest.names = _checksums(staged.folder), manifest.digest()
            files.write(staged.folder / "manifest.json", manifest.model_dump_json(indent=1))
        except BaseException:
            with suppress(LychdError):  # the server is gone: the folder stays, to name the clone
                staged.drop(stores)
            raise
        files.publish(staged.folder, self.folder)

    @property
    def stores(self) -> dict[str, Copy]:
        manifest = self._manifest()
        saved = {name: Saved(self.folder / path) for name, path in manifest.servers.items()}
        return {**saved, **{name: self.folder / path for name, path in manifest.copies.items()}}

    @property
    def clones(self) -> dict[str, str]:
        """For each store, its copy on the server. Half-made snapshots can have these too."""
        found = self.folder.glob(f"stores/postgresql-*/{RECORD}")
        records = (Saved(path.parent).record for path in found)
        return {record.store: record.clone for record in records if record.clone}

    def drop(self, stores: Mapping[str, Store]) -> None:
        for name, clone in self.clones.items():
            clones.drop(_server(stores, name), clone)
        files.remove(self.folder)

    def verify(self, stores: Mapping[str, Store]) -> None:
        """A clone's contents are checked as it is restored, before it replaces anything."""
        manifest = self._manifest()
        is_whole = (self.folder / "stores").is_dir() and manifest.names in ("", manifest.digest())
        if not is_whole or _checksums(self.folder) != manifest.checksums:
            raise LychdError(f"The snapshot {self.folder} is damaged: its checksum differs.")
        for name, saved in self.stores.items():
            if isinstance(saved, Saved):
                saved.require_clone(_server(stores, name))

    def restore(self, stores: Mapping[str, Store], marks: Mapping[str, str] | None = None) -> None:
        """Make the stores, which nobody may have open, equal to the copies. Safe to repeat.

        What was written on a server after its mark was taken is not destroyed: see `writes`.
        """
        self.verify(stores)
        for name, saved in self.stores.items():  # servers come first, as they may yet refuse
            if isinstance(saved, Saved):
                scratch = files.staging(self.folder / "restoring")
                saved.restore(_server(stores, name), scratch, (marks or {}).get(name, ""))
                continue
            place = stores[name]
            assert isinstance(place, Path)
            live = place.resolve()  # a link stays, and what it leads to is replaced
            if saved.is_dir() and live.is_dir():
                for child in live.iterdir():  # in place: the folder may be a mount point
                    files.remove(child)
                copy(saved, live, quiet=True, durable=True)
                continue
            discard(live)  # first, so that this works on a full disk
            if saved.exists():
                put(saved, live, quiet=True)

    def swap_in(self, stores: Mapping[str, Store]) -> None:
        """As `restore`, by renaming, which uses this snapshot up. The caller has verified it.

        Each store must be a file, on the snapshot's file system.
        """
        for name, saved in self.stores.items():
            place = stores[name]
            assert isinstance(saved, Path) and isinstance(place, Path)
            live = place.resolve()
            os.link(live, f"{saved}.replaced")  # to free a large file takes long: that can wait
            before = saved.stat()
            os.chown(saved, -1, live.stat().st_gid)  # what a copy would get from its folder
            shutil.copystat(live, saved)
            os.utime(saved, ns=(before.st_atime_ns, before.st_mtime_ns))
            discard(live)
            files.publish(saved, live)
            files.sync(saved.parent)

    def _manifest(self) -> Manifest:
        try:
            path = self.folder / "manifest.json"
            formats.require_known(path, content := json.loads(path.read_bytes()), 2)
            return Manifest.model_validate(content)
        except (OSError, ValueError):
            raise LychdError(f"The snapshot {self.folder} is missing or damaged.") from None


def _server(stores: Mapping[str, Store], name: str) -> Server:
    if isinstance(store := stores.get(name), Server):
        return store
    raise LychdError(f"A snapshot is of the database {name}, which the settings no longer name.")


def _checksums(folder: Path) -> str:
    root = folder / "stores"
    names = [name for name, status in contents(root) if not stat.S_ISDIR(status.st_mode)]
    return files.digest([(name, files.file_digest(root / name)) for name in sorted(names)])


def size_of(stores: Mapping[str, Store]) -> int:
    """With each write-ahead log, which may hold most of its database."""
    return sum(
        files.size(one) + files.size(Path(f"{one.resolve()}-wal"))
        if isinstance(one, Path)
        else one.size()
        for one in stores.values()
    )


def require_space(where: Path, stores: Mapping[str, Store], copies: int) -> None:
    needed = copies * size_of(stores) + SPARE_BYTES
    free = shutil.disk_usage(where).free
    if free < needed:
        raise LychdError(
            f"The disk of {where} has {free >> 20} MiB free; safe copies of the data need "
            f"{needed >> 20} MiB.",
            "Free some space (`lychd gc` may help) and retry.",
        )
