"""Guess where a body's data is, and how it is migrated."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lychd_snapshots.postgres import address

_URL = re.compile(r"^\s*(?:export\s+)?([\w.]+)\s*=\s*[\"']?(\w[\w+]*)://([^\s\"']*)", re.M)
_SERVERS = ("postgres", "mysql", "mariadb", "mssql", "oracle", "mongodb", "cockroach")


def text_of(path: Path) -> str:
    plain = path.is_file() and (path.name == ".env" or not path.is_symlink())
    return path.read_text(encoding="utf-8-sig", errors="replace") if plain else ""


def phylactery(
    sources: Path, checkout: Path | None, found: Sequence[str]
) -> tuple[dict[str, Any], list[str]]:
    """The [phylactery] table, given the SQLite files found in the checkout, and any warning."""
    # What the daemon has open was written last; a backup beside it was not.
    found = sorted(found, key=lambda name: -_last_write(checkout or sources, name))
    variable, scheme, place = _stated(sources, checkout)
    if address.is_url(url := f"{scheme}://{place}"):
        server, warning = _postgresql(url, variable, is_in_use=checkout is not None)
        return {"also": found} | (server and server | _migration(sources)), warning
    if scheme.startswith(_SERVERS):
        return {"also": found}, [f"Its database is on a {scheme} server, which LychD cannot save."]
    if not (place in found or (place.startswith("/") and Path(place).exists())):
        alike = [name for name in found if Path(name).name == Path(place).name]
        place = next(iter(alike or ([] if variable else found)), place)
    table: dict[str, Any] = {"also": [name for name in found if name != place]}
    if place:
        table |= {"url": f"{scheme or 'sqlite'}:///{place}"} | _migration(sources)
    return table | ({"env": variable} if variable else {}), []


def _postgresql(url: str, variable: str, *, is_in_use: bool) -> tuple[dict[str, str], list[str]]:
    plain = address.without_password(url)
    try:
        address.parse(plain)
    except ValueError:
        is_in_use = False
    # Upstream's own alembic.ini has an example, and a template has gaps.
    if not is_in_use or re.search(r"\$|%\(", plain):
        return {}, ["It uses PostgreSQL: name the database as `url` under [phylactery]."]
    left_out = (
        "The database's password was left out of the Codex. Put it in a file, and name that "
        'under [phylactery]: `password = { file = "PATH" }`.'
    )
    return {"url": plain} | ({"env": variable} if variable else {}), [left_out] * (plain != url)


def _last_write(root: Path, name: str) -> float:
    return max(p.stat().st_mtime for p in (root / name, root / f"{name}-wal") if p.exists())


def _stated(sources: Path, checkout: Path | None) -> tuple[str, str, str]:
    """The variable, scheme and path of the database that the settings name."""
    for path in filter(None, (checkout and checkout / ".env", sources / "alembic.ini")):
        urls = [
            url
            for url in _URL.findall(text_of(path))
            if url[1].startswith(("sqlite", *_SERVERS)) and "TEST" not in url[0].upper()
        ]
        for key, scheme, rest in sorted(urls, key=lambda url: url[0] != "DATABASE_URL"):
            if scheme.startswith(_SERVERS):
                return "" if "." in key else key, scheme, rest
            place = os.path.normpath(rest[1:].removeprefix("%(here)s/"))
            if place.startswith("../") and checkout:
                place = os.path.normpath(checkout / place)
            if rest[1:] and not re.search(r"[%$~:]|\.\.", place):
                return "" if "." in key else key, scheme, place
    is_default = any("db.sqlite3" in text_of(path) for path in sources.glob("*/settings.py"))
    return "", "", "db.sqlite3" if is_default else ""


def _migration(sources: Path) -> dict[str, str]:
    if (sources / "alembic.ini").exists():
        return {}  # the default
    if "django" in text_of(sources / "manage.py"):
        return {"migrate": "python manage.py migrate --noinput"}
    finds_its_app = any((sources / name).exists() for name in ("app.py", "wsgi.py", ".flaskenv"))
    if "flask" in text_of(sources / "migrations/env.py") and finds_its_app:
        return {"migrate": "flask db upgrade", "downgrade": "flask db downgrade {revision}"}
    return {}
