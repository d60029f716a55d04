"""Find PostgreSQL's own programs, in the version that a server needs."""

import os
import re
import shutil
from pathlib import Path

from lychd_base.errors import LychdError
from lychd_base.programs import run

NEEDED = ("pg_dump", "pg_restore", "psql", "initdb", "postgres")
_USUAL = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "usr/local/pgsql/bin")


def find(major: int | None, named: Path | None) -> Path:
    """The folder of that major version, or with None of the newest.

    An older pg_dump refuses the server, and what a newer one writes may not load back into it.
    """
    usable, faults = {}, []
    for folder in [named] if named else _folders():
        if missing := [name for name in NEEDED if not os.access(folder / name, os.X_OK)]:
            faults.append(f"{folder} lacks {', '.join(missing)}")
        elif (found := _version(folder)) == major:
            return folder
        else:
            usable[found] = folder
            faults.append(f"{folder} has version {found}")
    if usable and major is None:
        return usable[max(usable)]
    wanted = f"PostgreSQL {major}" if major else "PostgreSQL"
    raise LychdError(
        f"LychD needs the programs of {wanted} on this host: {'; '.join(faults) or 'none found'}.",
        f"Install them (Debian: `apt install postgresql{f'-{major}' if major else ''}`), "
        "or name their folder as `programs` under [phylactery].",
    )


def _folders() -> list[Path]:
    on_path = [Path(path).resolve().parent for path in [shutil.which("postgres")] if path]
    usual = [folder for pattern in _USUAL for folder in sorted(Path("/").glob(pattern))]
    return list(dict.fromkeys([*on_path, *usual]))


def _version(folder: Path) -> int:
    match = re.search(r"\) (\d+)", run([folder / "pg_dump", "--version"], env={}).out)
    return int(match[1]) if match else 0
