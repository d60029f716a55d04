"""Do to a copy of a home what a Vessel and a Reactor must be able to do. Runs in the Tomb.

Other generations of LychD run this as `python -m lychd.verify.exercise HOME CYCLES`, so that call
must keep working.
"""

import sys
from pathlib import Path

from lychd.body import Body
from lychd.home import Home
from lychd.journal import Journal
from lychd.reactor import client, loop
from lychd.reactor.intents import Intent, Receipt
from lychd.records import Cycle


def exercise(home: Home, least: int) -> None:
    home.codex()
    journal = Journal(home.journal_file)
    cycles = [*journal.cycles()]
    if len(cycles) < least or not journal.fact("bases"):
        sys.exit(f"The journal has lost its facts, or has {len(cycles)} of {least} cycles.")
    for cycle in (*cycles, Cycle(state="interrupted", settled=True)):
        journal.save(cycle)
    journal.log(None, "exercise", f"{len(journal.events())} events were read")
    journal.log(None, "exercise", Body.of(home).generation.manifest.version)

    client.post(journal, Intent(kind="INTENT_STOP"))
    asked = journal.unanswered()  # by the other LychD too
    loop.serve(home.root)
    for number, _ in asked:
        if error := Receipt.model_validate_json(journal.receipt(number) or "").error:
            sys.exit(error)
    client.post(journal, Intent(kind="INTENT_STOP"))
    journal.close()


if __name__ == "__main__":
    exercise(Home(Path(sys.argv[1])), int(sys.argv[2]))
