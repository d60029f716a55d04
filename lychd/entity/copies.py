"""Hosts for trying things: on a copy of the state and the journal, or with no extension at all."""

import fcntl
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lychd.entity.host import Host
from lychd.home import Home
from lychd_base import files
from lychd_snapshots.sqlite import backup


@dataclass(frozen=True)
class _Diverted(Home):
    """The Codex, the secrets and the generations are still the real ones."""

    folder: Path

    @property
    def journal_file(self) -> Path:
        return self.folder / "journal.db"


@contextmanager
def copied(host: Host) -> Iterator[Host]:
    with _folder(home := host.home) as folder:
        diverted, state = _Diverted(home.root, folder), folder / "state.db"
        # The state first: it must be able to catch up with the journal.
        for live, copy in ((host.state.path, state), (home.journal_file, diverted.journal_file)):
            if live.exists():
                backup(live, copy)
        with closing(Host(diverted, host.tell, generation=host.generation, state=state)) as one:
            one.codex, one.found = host.codex, host.found
            yield one


@contextmanager
def _folder(home: Home) -> Iterator[Path]:
    sweep(home)
    for parent in (home.root, home.entity, _place(home)):
        parent.mkdir(0o700, parents=True, exist_ok=True)
    with (_place(home) / "lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        with tempfile.TemporaryDirectory(dir=_place(home)) as folder:
            yield Path(folder)


def sweep(home: Home) -> None:
    """If no copy is in use, remove those of killed processes: nothing in them gets forgotten."""
    if _place(home).exists() and (held := files.lock(_place(home) / "lock", wait=False)):
        with held:
            for folder in _place(home).glob("tmp*"):
                files.remove(folder)


def _place(home: Home) -> Path:
    return home.entity / "copies"


def bare(host: Host) -> Host:
    one, entity = Host(host.home, generation=host.generation), host.codex.entity
    one.codex = host.codex.model_copy(update={"entity": entity.model_copy(update={"enable": []})})
    return one
