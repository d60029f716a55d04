"""What the steps of one switch share."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lychd import stores
from lychd.body import Body
from lychd.home import Home
from lychd.journal import Journal
from lychd.reactor.ready_copies import Copies
from lychd.reactor.supervisor import Supervisor
from lychd.reactor.warm import Waiting
from lychd.records import Cycle
from lychd_snapshots.postgres.server import Server
from lychd_snapshots.snapshot import Snapshot
from lychd_snapshots.stores import Store


@dataclass
class Switch:
    home: Home
    journal: Journal
    supervisor: Supervisor
    cycle: Cycle
    stopped_at: float | None = None
    may_clone: bool | None = None  # once it has been tried
    latest: Snapshot | None = None  # the last that this very Reactor kept or restored
    waiting: list[Waiting] = field(default_factory=list)  # all that was started before the stop
    copies: Copies | None = None
    migration: Waiting | None = None  # up or down

    def save(self) -> None:
        self.journal.save(self.cycle)

    def tell(self, text: str) -> None:
        name = f"undo-{self.cycle.step}" if self.cycle.undoing else self.cycle.step
        self.journal.log(self.cycle.id, name, text)

    @cached_property
    def new(self) -> Body:
        return Body.of(self.home, self.cycle.generation)

    @cached_property
    def old(self) -> Body:
        return Body.of(self.home, self.cycle.previous or self.cycle.generation)

    @property
    def save_point(self) -> Snapshot:
        return self.home.save_point(self.cycle.id)

    @property
    def paths(self) -> dict[str, Path]:
        return self.old.stores | self.new.stores

    @property
    def servers(self) -> dict[str, Server]:
        return stores.servers(self.old, self.new)

    @property
    def stores(self) -> dict[str, Store]:
        return {**self.paths, **self.servers}

    def note_displaced(self, snapshot: Snapshot) -> None:
        if str(snapshot.folder) not in self.cycle.displaced:
            self.cycle.displaced.append(str(snapshot.folder))
            self.cycle.notes += [
                f"{store}, as it was before it was replaced, is kept on its server as {clone}."
                for store, clone in snapshot.clones.items()
            ]
            self.save()
