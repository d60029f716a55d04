"""Tell code from data, secrets and rebuildable files, among paths that git does not track."""

import re
from collections.abc import Iterable
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path, PurePath
from typing import Literal

Kind = Literal["code", "data", "secret", "rebuildable"]

CACHES = (
    "__pycache__", "*.py[co]", ".*_cache", ".venv", "*.egg-info", ".eggs", ".tox", ".nox",
    ".coverage", ".hypothesis", "node_modules", ".DS_Store", "*.sw[op]", "*~", ".jj",
)  # fmt: skip
# Only where git ignores them: someone's own `build/` is code.
_BUILT = (
    "build", "_build", "dist", "htmlcov", "*.mo", "*.so", "*.o", "*.pid", "*.sock", ".idea",
    ".vscode", ".python-version", "_version.py", "uv.lock",
)  # fmt: skip
_SECRET_NAMES = (
    ".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_e*",
    "*htpasswd*", ".netrc", ".pypirc", ".npmrc", "*secret*", "*credential*", "token", "token.*",
    "*.token", "*_token", "*.session",
)  # fmt: skip
_EXAMPLES = ("*.example", "*.sample", "*.template", "*.dist", "*.md", "*.html")
_SECRET_TEXT = re.compile(
    rb"PRIVATE KEY-----|://[^/\s:@]+:[^/\s@]+@|"
    rb"(secret|passw(or)?d|passphrase|pwd|token|credential|(api|auth|private|access|signing)[_-]?key)"
    rb"\w*[\"']?[ \t]*[:=][ \t]*([\"'][^\"'\n]{4}|[^\s\"']{4})",
    re.IGNORECASE,
)
_DATABASES = ("*.db", "*.sqlite", "*.sqlite3", "*.db-*", "*.sqlite-*", "*.sqlite3-*")
_DATA_NAMES = (
    "data", "var", "db", "state", "storage", "uploads", "media", "log", "logs", "instance",
    "backup*", "cache", "sessions", "collections", "*.log", "*.log.*", "nohup.out", "*.json",
    "*.jsonl", "*.csv", "*.pickle", "*.pkl", "*.dat", "*.state",
)  # fmt: skip


def _named(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name.lower(), pattern.lower()) for pattern in patterns)


def looks_secret(text: bytes) -> bool:
    return bool(_SECRET_TEXT.search(text))


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1 << 16)


def is_settings(path: Path) -> bool:
    return path.is_file() and bool(re.search("settings|config|secret", path.name))


def is_placeholder(name: str) -> bool:
    return _named(PurePath(name).name, (".gitkeep", ".keep", ".gitignore", ".empty", "README*"))


def awaits_data(folder: Path) -> bool:
    """Whether the sources have this folder only so that the daemon finds it there."""
    named = folder.is_dir() and _named(folder.name, _DATA_NAMES)
    return named and all(is_placeholder(path.name) for path in folder.iterdir())


def is_database(path: Path) -> bool:
    return _start(path).startswith(b"SQLite format 3\0")


def _is_content(path: Path) -> bool:
    return not (path.is_dir() or is_placeholder(path.name))


def sort_new(root: Path, name: str) -> Kind:
    """Sort a file that git would commit. It is code unless there is a clear sign against."""
    path, parts = root / name, PurePath(name).parts
    if any(_named(part, CACHES) for part in parts) or (root / parts[0] / "pyvenv.cfg").exists():
        return "rebuildable"
    if path.is_symlink():
        return "code" if path.resolve().is_relative_to(root.resolve()) else "data"
    if path.suffix == ".py" or {"tests", "test"} & set(parts) or _named(path.name, _EXAMPLES):
        return "code"
    if _named(path.name, _DATABASES) or is_database(path):
        return "data"
    prose = path.suffix in (".rst", ".js", ".ts", ".css", ".po")
    if not prose and (_named(path.name, _SECRET_NAMES) or looks_secret(_start(path))):
        return "secret"
    return "code"


def sort_found(root: Path, name: str, *, ignored: bool) -> Kind:
    """Sort a file or a whole folder that was found in a running daemon's checkout."""
    path = root / name
    if _named(path.name, CACHES + (_BUILT if ignored else ())) or (path / "pyvenv.cfg").exists():
        return "rebuildable"
    at_top = "/" not in name
    if path.is_dir() and not path.is_symlink():
        if _named(path.name, _SECRET_NAMES):
            return "secret"
        if at_top and _named(path.name, _DATA_NAMES) and not (path / "__init__.py").exists():
            return "data"
        if not ignored:
            return "code"
        inside = islice((inner for inner in path.rglob("*") if _is_content(inner)), 500)
        kinds = {sort_found(root, str(inner.relative_to(root)), ignored=True) for inner in inside}
        order: tuple[Kind, ...] = ("secret", "data", "code", "rebuildable")
        return next((kind for kind in order if kind in kinds), "data")
    kind = sort_new(root, name)
    if kind != "code":
        return kind
    if path.suffix == ".py" and (ignored or is_settings(path)):
        return "secret" if looks_secret(_start(path)) else "code"
    return "data" if ignored or (at_top and _named(path.name, _DATA_NAMES)) else "code"
