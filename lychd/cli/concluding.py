"""End a command with the outcome of its cycle. At a terminal, ask for consent there and then."""

import sys
from typing import TYPE_CHECKING

import typer

from lychd.cli.common import invocation, report, say

if TYPE_CHECKING:
    from lychd.cycle import Outcome
    from lychd.vessel import Vessel

EXIT = {"awaiting-consent": 3, "rejected": 4, "skipped": 4, "stale": 4, "rolled-back": 5}


def conclude(vessel: "Vessel", outcome: "Outcome") -> None:
    from lychd.cli import views

    cycle = outcome.cycle
    document = {
        "outcome": outcome.name,
        "cycle": cycle and cycle.id,
        "digest": cycle and cycle.digest,
        "generation": vessel.home.active().number,
        "notice": "\n".join(notice := views.notice(vessel, outcome.name, cycle)),
        "record": cycle and cycle.model_dump(),
    }
    reviewed = cycle and outcome.name in ("awaiting-consent", "rejected")
    report(document, [*(views.review(cycle) if cycle and reviewed else []), *notice])
    can_ask = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and not invocation.json
    if cycle and outcome.name == "awaiting-consent" and can_ask:
        _ask(vessel, outcome)
    raise typer.Exit(EXIT.get(outcome.name, 0))


def _ask(vessel: "Vessel", waiting: "Outcome") -> None:
    from lychd.cli import views
    from lychd.cycle import approve, deny

    assert waiting.cycle
    while True:
        try:
            answer = input("Type approve, deny or diff; or press Enter to decide later: ").strip()
        except EOFError:
            return
        if answer == "diff":
            say(views.diff(vessel.home, waiting.cycle))
        elif answer in ("approve", "deny"):
            conclude(vessel, (approve if answer == "approve" else deny)(vessel, waiting.cycle.id))
        elif not answer:
            return
