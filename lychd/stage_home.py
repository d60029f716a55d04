"""A home for a LychD in the Tomb: copies of the journal and the Codex, with nothing to switch."""

import shutil
import sys
from contextlib import closing
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from lychd.body import Body
from lychd.entity import promoted
from lychd.entity.declared import declared
from lychd.home import Home
from lychd.journal import Journal
from lychd_base import files
from lychd_snapshots.copying import copy
from lychd_tomb.job import Mount

PLACE = Path("/run/lychd/home")
_OURS = ("lychd", "lychd_base", "lychd_crypt", "lychd_snapshots", "lychd_tomb")


def make(body: Body, folder: Path) -> Mount:
    home, number = Home(folder), body.generation.number
    generation = home.generation(number)
    for path in (generation.folder, home.control, home.logs):
        path.mkdir(parents=True)
    shutil.copyfile(body.generation.folder / "manifest.json", generation.folder / "manifest.json")
    for path in (generation.codex, home.codex_file):
        shutil.copyfile(body.generation.codex, path)  # that copy has no credentials
    home.activate(number)
    hosted = promoted.prepare(body.home, body.generation)
    shutil.copytree(hosted, promoted.folder(generation), symlinks=True)
    if body.codex.enabled:  # before the journal, with which the state must be able to catch up
        _add_the_entity(body, home)
    copy(body.home.journal_file, home.journal_file)
    with closing(Journal(home.journal_file)) as journal:
        journal.set_fact("up", False)
        while cycle := journal.unsettled():  # or it would set about finishing this very cycle
            cycle.state, cycle.settled = "interrupted", True
            journal.save(cycle)
        for intent, _ in journal.unanswered():
            journal.answer(intent, "{}")
    return Mount(folder, PLACE, writable=True)


def _add_the_entity(body: Body, to: Home) -> None:
    """Its state and what the Magus declared for it, and none of the gateway's tokens."""
    home = body.home
    to.entity.mkdir()
    if home.state_file.exists():
        copy(home.state_file, to.state_file)
    for kind in body.codex.enabled:
        for name, text in declared(home.root, None, kind).items():
            files.write(to.root / name, text)


def installation() -> list[Path]:
    """This LychD's environment; then its Python, and its packages where they lie elsewhere."""
    packages = [
        *_OURS,
        *(point.module.partition(".")[0] for point in entry_points(group=promoted.GROUP)),
    ]
    folders = [
        Path(folder)
        for spec in filter(None, map(find_spec, packages))
        for folder in spec.submodule_search_locations or [spec.origin or ""]
    ]
    base, env = Path(sys.base_prefix), Path(sys.prefix)
    return [env, base, base.resolve(), *(one for one in folders if not one.is_relative_to(env))]
