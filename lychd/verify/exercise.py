"""Do to a copy of a home what a Vessel and a Reactor must be able to do. Runs in the Tomb.

Other generations of LychD run this as `python -m lychd.verify.exercise HOME CYCLES`, so that call
must keep working.
"""

import sys
from pathlib import Path

from lychd.body import Body
from lychd.home import Home
from lychd.journal import Journal
from lychd.reactor import client
from lychd.reactor.intents import Intent, Receipt
from lychd.records import Cycle


def exercise(home: Home, least: int) -> None:
    home.codex()
    Body.of(home).generation.manifest  # noqa: B018 (reading it is the point)
    journal = Journal(home.journal_file)
    cycles = [*journal.cycles()]
    if len(cycles) < least or not journal.fact("bases"):
        sys.exit(f"The journal has lost its facts, or has {len(cycles)} of {least} cycles.")
    for cycle in (*cycles, Cycle(state="interrupted", settled=True)):
        journal.save(cycle)
    journal.log(None, "exercise", f"{len(journal.events())} events were read")
    for number, text in journal.unanswered():  # which the other LychD posted
        Intent.model_validate_json(text)
        journal.answer(number, Receipt().model_dump_json())
    client.post(journal, Intent(kind="INTENT_RESTART_VESSEL", cycle=1))
    journal.close()


if __name__ == "__main__":
    exercise(Home(Path(sys.argv[1])), int(sys.argv[2]))
