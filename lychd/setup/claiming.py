"""Take a folder for a body, and leave it as it was if that fails."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from lychd import codex
from lychd.home import Home
from lychd.journal import Journal
from lychd_base import files
from lychd_base.errors import LychdError

_MADE = ("crypt", "tomb", "snapshots")
# An entity can live in a home before it has a body. None of these is ever removed.
_KEPT = (
    "codex.toml", "journal.db", "journal.db-wal", "journal.db-shm", "data", "run", "logs", "entity",
    "wards", "ceremonies",
)  # fmt: skip


@contextmanager
def whole_or_nothing(home: Home) -> Iterator[None]:
    root, marker = home.root, home.root / "init-unfinished"
    _require_no_body(home)
    before = {path.name for path in root.iterdir()} if root.exists() else set()
    ours = {*_KEPT, *((*_MADE, marker.name) if marker.name in before else ())}
    others = {name for name in before - ours if "lychd-partial" not in name}
    if others and others - _secrets(home).difference(_MADE):
        raise LychdError(f"{root} is not empty.", "Choose a new folder with --home.")
    new = [path for path in (home.logs, home.control, home.data, root) if not path.exists()]
    if not (held := files.lock(marker, wait=False)):
        raise LychdError(f"Another `lychd init` is at work in {root}.")
    with held:
        try:
            _require_no_body(home)  # another `init` may have ended meanwhile
            root.chmod(0o700)
            _clear(home)
            for folder in (home.crypt / "extensions", home.snapshots, home.logs):
                folder.mkdir(parents=True, exist_ok=True)
            yield
        finally:
            if failed := not _has_body(home):
                _clear(home)
            marker.unlink(missing_ok=True)
            for folder in new if failed else []:
                with suppress(OSError):  # somebody else has put something there
                    folder.rmdir()


def _secrets(home: Home) -> set[str]:
    """The files and folders at its top that hold those of the entity and the Vessel."""
    secrets = codex.resident(home.codex_file).own_secrets.values()
    paths = (home.secret_file(secret.file) for secret in secrets if secret.file)
    return {path.relative_to(home.root).parts[0] for path in paths if home.root in path.parents}


def _clear(home: Home) -> None:
    for name in _MADE:
        files.remove(home.root / name)


def _has_body(home: Home) -> bool:
    if not home.journal_file.exists():
        return False
    with closing(Journal(home.journal_file)) as journal:
        return bool(journal.fact("bases"))


def _require_no_body(home: Home) -> None:
    if _has_body(home):
        raise LychdError(f"{home.root} is a LychD home already.", "Choose another with --home.")
