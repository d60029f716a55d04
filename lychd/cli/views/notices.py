"""The lines with which a cycle ends."""

from collections.abc import Iterator

from lychd.cli.common import hanging
from lychd.home import Home
from lychd.reactor import processes
from lychd.records import WAYS_BACK, Cycle
from lychd.vessel import Vessel


def notice(vessel: Vessel, outcome: str, cycle: Cycle | None) -> list[str]:
    """What happened, what is running now, and what to type next."""
    home = vessel.home
    now = f"Generation {home.active().number} is " + (
        "running." if processes.find(home) else "active, and down (`lychd up` starts it)."
    )
    if not cycle:
        return [f"Nothing is new. {now}"]
    show = f"`lychd show {cycle.id}`"
    fix = f"{show} has the record. Fix it with `lychd resolve {cycle.id}`, or wait for upstream."
    if cycle.kind != "update":
        fix = f"{show} has the record."
    lines = {
        "awaiting-consent": [
            f"{now} Nothing that it uses has changed.",
            f"Next: `lychd show --diff`, `lychd approve {cycle.id}` or `lychd deny {cycle.id}`.",
        ],
        "promoted": [f"Promoted{_downtime(cycle)}. {now}"],
        "restored": [f"Restored{_downtime(cycle)}. {now}"],
        "denied": [
            f"Denied. {now}",
            "That candidate is tried again only by `lychd evolve --retry`.",
        ],
        "stale": [f"Cycle {cycle.id} is stale. {cycle.reason} {now}", "Run `lychd evolve` again."],
        "rejected": [
            f"I cannot evolve. {cycle.reason}",
            f"{now} It was not touched.",
            cycle.hint or fix,
        ],
        "rolled-back": [
            f"I cannot evolve. {cycle.reason}" if cycle.kind == "update" else cycle.reason,
            f"The switch was undone. {now} {cycle.hint}".strip(),
            f"{fix} To try the same again: `lychd evolve --retry`."
            if cycle.kind == "update"
            else fix,
        ],
        "stuck": [cycle.reason, now, "`lychd status` has the details; `lychd up` goes on."],
        "skipped": [
            f"Skipped: cycle {cycle.id} tried this, and was "
            + (
                "rolled back by hand."
                if cycle.state == "promoted"
                else f"{cycle.state}. {cycle.reason}"
            ),
            f"{now} `lychd evolve --retry` tries again; `--to current` takes local changes only.",
        ],
    }.get(outcome, [cycle.reason, now])
    if outcome in ("promoted", "restored", "rolled-back"):
        lines += _aftermath(home, cycle)
    return [hanging(line) for line in lines if line]


def _downtime(cycle: Cycle) -> str:
    return f", after {cycle.downtime:g} s of downtime" if cycle.downtime else ""


def _aftermath(home: Home, cycle: Cycle) -> Iterator[str]:
    if cycle.way_back:
        yield f"Data: {WAYS_BACK[cycle.way_back]}."
    yield from (f"The data as it was before that is kept in {path}." for path in cycle.displaced)
    for name, repo in cycle.repositories.items() if cycle.state == "restored" else ():
        if undone := [change.subject for change in repo.changes if change.fate == "set aside"]:
            yield f"Set aside on the branch {repo.set_aside} of {home.local(name).folder}:"
            yield from (f"  {subject}" for subject in undone)
    yield from cycle.notes
