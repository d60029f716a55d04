"""Go back to an earlier generation at the Magus's request."""

from collections.abc import Iterator
from itertools import takewhile

from lychd import switching
from lychd.body import Body
from lychd.cycle import Outcome, recover, refuse_while_resolving, withdraw_waiting
from lychd.reactor import sessions, way_back
from lychd.records import Cycle, Data, LocalChange, Repository, now
from lychd.vessel import Vessel
from lychd_base.errors import LychdError


def lineage(vessel: Vessel) -> list[Cycle]:
    """The promotions that led to the active generation, newest first."""
    return [*_lineage(vessel)]


def _lineage(vessel: Vessel) -> Iterator[Cycle]:
    """Reads no more of the journal than is asked for."""
    number, cycles = vessel.home.active().number, vessel.journal.cycles("promoted")
    while number > 1 and (cycle := next(cycles, None)):
        if cycle.generation == number and cycle.previous:
            yield cycle
            number = cycle.previous


def rollback(vessel: Vessel, number: int | None = None, data: Data = "careful") -> Outcome:
    home = vessel.home
    with vessel.locked():
        if data == "keep" and (stuck := next(vessel.journal.cycles("stuck"), None)):
            stuck.data, stuck.way_back = "keep", None
            stuck.notes.append("The data was left as it was, by `rollback --keep-data`.")
            vessel.journal.save(stuck)
        finished = recover(vessel)
        if finished and (finished.kind == "rollback" or finished.state == "rolled-back"):
            return Outcome.of(finished)  # a switch whose command died has gone back already
        refuse_while_resolving(vessel)
        promotions = to_undo(vessel, number)
        running, earlier = Body.of(home), Body.of(home, promotions[-1].previous)
        if data != "displace":
            _require_same_database(running, earlier)
        # The plan also refuses a damaged Save Point, while the body serves.
        ways = way_back.plan(home, promotions) if data != "keep" else []
        if data == "careful" and "displace" in ways:
            raise way_back.would_displace(home, promotions[ways.index("displace")])
        cycle = Cycle(
            id=vessel.journal.next_id(),
            kind="rollback",
            previous=running.generation.number,
            generation=earlier.generation.number,
            undoes=[promotion.id for promotion in promotions],
            data=data,
            migrate=data != "keep" and any(promotion.migrate for promotion in promotions),
        )
        way_back.expect(vessel.journal, cycle, ways)
        if cycle.migrate:
            sessions.require_none_foreign(running)
        for name, source in earlier.generation.manifest.sources.items():
            if running.generation.manifest.sources.get(name, source) != source:
                cycle.repositories[name] = _rewound(vessel, cycle, name, running, earlier)
        withdraw_waiting(vessel, "The generation that it was made for was rolled back.")
        return Outcome.of(switching.switch(vessel, cycle))


def _require_same_database(running: Body, earlier: Body) -> None:
    """Or the earlier settings would serve what was left behind when the database moved."""
    now, then = running.codex.phylactery, earlier.codex.phylactery
    if now.address and then.database and then.database != now.database:
        raise LychdError(
            f"Generation {earlier.generation.number} would use the database {then.database}, "
            f"and today's data is in {now.database}. Nothing was changed.",
            f"Put today's `url` in {earlier.generation.codex} and run `lychd rollback "
            "--keep-data`. `lychd rollback --displace` goes back to the earlier database.",
        )


def undoable(vessel: Vessel) -> list[Cycle]:
    """Of the lineage, those whose earlier generation and Save Point are still there."""

    def has_a_way_back(promotion: Cycle) -> bool:
        previous = vessel.home.generation(promotion.previous or 0)
        return previous.is_sealed() and vessel.home.save_point(promotion.id).exists()

    return [*takewhile(has_a_way_back, _lineage(vessel))]


def to_undo(vessel: Vessel, number: int | None) -> list[Cycle]:
    home, promotions = vessel.home, undoable(vessel)
    reachable = [promotion.previous for promotion in promotions]
    if not reachable:
        raise LychdError(f"There is no generation before {home.active().number} to go back to.")
    if number is not None and number not in reachable:
        raise LychdError(
            f"Generation {home.active().number} cannot go back to generation {number}.",
            f"Choose from: {', '.join(map(str, reachable))}.",
        )
    return promotions[: reachable.index(number or reachable[0]) + 1]


def _rewound(vessel: Vessel, cycle: Cycle, name: str, running: Body, earlier: Body) -> Repository:
    """Local as it will be: the earlier generation's, with edits that no generation has yet."""
    dream = vessel.home.dream(name)
    new, old = (body.generation.manifest.sources[name] for body in (running, earlier))
    frozen, _ = vessel.home.local(name, running.codex).freeze(as_is=True)
    tip = dream.rebase(new.tip, frozen, old.tip, f"LychD (cycle {cycle.id}, {now()})")
    after = dream.changes(tip, old.base)
    if any(change.conflicts for change in after) or not dream.contains(frozen, new.tip):
        tip, after = old.tip, dream.changes(old.tip, old.base)
    dream.keep("anchors", frozen, tip)
    staying = {change.id for change in after}
    changes = [
        LocalChange(
            id=change.id[:12],
            subject=change.subject,
            fate="kept" if change.id in staying else "set aside",
        )
        for change in dream.changes(frozen, new.base)
    ]
    return Repository(
        base=new.base, running=new.tip, frozen=frozen, target=old.base, tip=tip,
        base_label=new.label, target_label=old.label, changes=changes,
        set_aside=cycle.aside if changes and tip != frozen else "",
    )  # fmt: skip
