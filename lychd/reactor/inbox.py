"""An empty file for each intent that waits, for a path unit to watch.

The intent itself is its row in the journal. A file says nothing, so a forged one does nothing.
"""

from pathlib import Path

from lychd.journal import Journal
from lychd_base import files


def folder(root: Path) -> Path:
    return root / "run" / "inbox"


def add(journal: Journal, intent: int) -> None:
    """Within the transaction that posts the intent, so that none is ever without its file."""
    folder(journal.path.parent).mkdir(parents=True, exist_ok=True)
    (folder(journal.path.parent) / str(intent)).touch()


def sweep(journal: Journal) -> None:
    if found := list(folder(journal.path.parent).glob("*")):
        with journal.together():  # which waits for whoever is still posting
            waiting = {str(number) for number, _ in journal.unanswered()}
            for path in found:
                if path.name not in waiting:
                    files.remove(path)
