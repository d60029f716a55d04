"""A home for a LychD in the Tomb: copies of the journal and the Codex, with nothing to switch."""

import shutil
from contextlib import closing
from pathlib import Path

from lychd.body import Body
from lychd.home import Home
from lychd.journal import Journal
from lychd_snapshots.copying import copy
from lychd_tomb.job import Mount

PLACE = Path("/run/lychd/home")


def make(body: Body, folder: Path) -> Mount:
    home, number = Home(folder), body.generation.number
    generation = home.generation(number)
    for path in (generation.folder, home.control, home.logs):
        path.mkdir(parents=True)
    shutil.copyfile(body.generation.folder / "manifest.json", generation.folder / "manifest.json")
    for path in (generation.codex, home.codex_file):
        shutil.copyfile(body.generation.codex, path)  # that copy has no credentials
    home.activate(number)
    copy(body.home.journal_file, home.journal_file)
    with closing(Journal(home.journal_file)) as journal:
        journal.set_fact("up", False)
        while cycle := journal.unsettled():  # or it would set about finishing this very cycle
            cycle.state, cycle.settled = "interrupted", True
            journal.save(cycle)
        for intent, _ in journal.unanswered():
            journal.answer(intent, "{}")
    return Mount(folder, PLACE, writable=True)
