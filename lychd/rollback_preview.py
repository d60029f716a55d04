"""What a rollback would do, without doing any of it."""

from dataclasses import dataclass

from lychd.reactor import way_back
from lychd.records import WayBack
from lychd.rollback import to_undo
from lychd.vessel import Vessel

_WOULD: dict[WayBack, str] = {
    "code": "only the code goes back; the data is not touched",
    "save-point": "its Save Point is swapped in; nothing has been written since",
    "downgrade": "the database is copied, then downgraded; it keeps the rows written since",
}


@dataclass(frozen=True)
class Preview:
    active: int
    generation: int
    ways: list[WayBack]
    lines: list[str]

    @property
    def displaces(self) -> bool:
        return "displace" in self.ways


def preview(vessel: Vessel, number: int | None) -> Preview:
    home, promotions = vessel.home, to_undo(vessel, number)
    ways, lines = way_back.plan(home, promotions), []
    for promotion, way in zip(promotions, ways, strict=True):
        lines.append(
            way_back.would_displace(home, promotion).message
            if way == "displace"
            else f"Undoing cycle {promotion.id} ({promotion.summary}): {_WOULD[way]}."
        )
        lines += [
            f"The local change {change.subject!r} of {name} is set aside, on a branch."
            for name, repo in promotion.repositories.items()
            for change in repo.changes
            if change.fate == "new"
        ]
    if waiting := vessel.journal.unsettled():
        lines.append(f"The candidate of cycle {waiting.id} becomes stale.")
    return Preview(home.active().number, promotions[-1].previous or 0, ways, lines)
