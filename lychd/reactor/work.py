"""What the steps of one switch share."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lychd.body import Body
from lychd.home import Home
from lychd.journal import Journal
from lychd.reactor.supervisor import Supervisor
from lychd.records import Cycle
from lychd_snapshots.snapshot import Snapshot


@dataclass
class Switch:
    home: Home
    journal: Journal
    supervisor: Supervisor
    cycle: Cycle
    stopped_at: float | None = None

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
    def stores(self) -> dict[str, Path]:
        return self.old.stores | self.new.stores

    def restore(self, snapshot: Snapshot) -> None:
        snapshot.restore(self.home.stores(snapshot.stores))

    def note_displaced(self, snapshot: Snapshot) -> None:
        if str(snapshot.folder) not in self.cycle.displaced:
            self.cycle.displaced.append(str(snapshot.folder))
            self.save()
