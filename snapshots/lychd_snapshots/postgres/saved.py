"""A PostgreSQL database within a snapshot: a dump, or the name of a clone on the server."""

import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from lychd_base import files
from lychd_base.errors import LychdError
from lychd_snapshots.description import Database, Unreadable
from lychd_snapshots.postgres import clones, dumps, likeness
from lychd_snapshots.postgres.describe import describe
from lychd_snapshots.postgres.server import Server

RECORD = "postgresql.json"


class Record(BaseModel, extra="allow", defer_build=True):
    store: str
    clone: str = ""
    like: likeness.Likeness
    description: Database | None = None


@dataclass(frozen=True)
class Saved:
    folder: Path

    @property
    def dump(self) -> Path:
        return self.folder / "dump"

    @property
    def record(self) -> Record:
        try:
            return Record.model_validate_json((self.folder / RECORD).read_bytes())
        except (OSError, ValueError):
            raise LychdError(f"{self.folder / RECORD} is missing or damaged.") from None

    @property
    def description(self) -> Database:
        if found := self.record.description:
            return found
        raise Unreadable(f"The database in {self.folder} could not be read when it was saved.")

    def _write(self, record: Record) -> None:
        files.write(self.folder / RECORD, record.model_dump_json(indent=1))

    def take_dump(self, server: Server, *, durable: bool) -> None:
        dumps.require_readable(server)
        record = Record(store=str(server.address), like=likeness.read(server))
        self.folder.mkdir()
        record.description = dumps.take(server, self.dump, described=durable)
        if durable:
            files.sync(self.dump)
        self._write(record)

    def take_clone(self, server: Server, snapshot: Path, *, salvage: bool) -> None:
        name = f"lychd_{snapshot.name.replace('-', '_')[:40]}_{os.urandom(6).hex()}"
        record = Record(store=str(server.address), clone=name, like=likeness.read(server))
        self._write(record)  # first, so that no crash leaves a clone that nothing names
        comment = f"LychD's copy of {server.address.database}, for {snapshot}"
        clones.take(server, name, comment, salvage=salvage)
        try:
            record.description = describe(server.beside(name), rows=True)
        except Unreadable:
            if not salvage:
                raise
        self._write(record)

    def require_clone(self, server: Server) -> None:
        if (name := self.record.clone) and not clones.exists(server, name):
            raise LychdError(
                f"The saved database {name}, which {self.folder} names, is missing from the server."
            )

    def restore(self, server: Server, scratch: Path, mark: str) -> None:
        record = self.record
        if record.clone:
            return clones.restore(server, record.clone, record.description, mark)
        if not server.exists():
            server.create()
        scratch.mkdir()
        try:
            return dumps.restore(server, self.dump, scratch, mark)
        finally:
            files.remove(scratch)
