"""Tell code from data, secrets and rebuildable files, among paths that git does not track."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path, PurePath
from typing import Literal

from lychd_base import files

Kind = Literal["code", "data", "secret", "rebuildable", "leftover"]

CACHES = (
    "__pycache__", "*.py[co]", ".*_cache", ".venv", "*.egg-info", ".eggs", ".tox", ".nox",
    ".coverage", ".hypothesis", "node_modules", ".DS_Store", "*.sw[op]", "*~", ".jj",
)  # fmt: skip
# Only where git ignores them: someone's own `build/` is code.
_BUILT = (
    "build", "_build", "dist", "htmlcov", "*.mo", "*.so", "*.o", "*.pid", "*.sock", ".idea",
    ".vscode", ".python-version", "_version.py", "uv.lock",
)  # fmt: skip
# What patch, a merge tool, an editor or a careful hand leaves beside a file.
_LEFTOVERS = (
    "?*.orig", "?*.rej", "?*.bak", "?*.bak[-._0-9]*", "?*.old", "?*.save", "?*.save.[0-9]",
    "?*.backup", "#*#", ".#*", "*.py.[0-9]*", "*.py[-_]old", "*.py[-_]bak", "*.dpkg-*",
)  # fmt: skip
_OF_A_MERGE_TOOL = re.compile(r"[._](BACKUP|BASE|LOCAL|REMOTE)[._]\d+(\.\w+)?$")
_SIGNS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta", "bin/activate_this.py")
_SIGNS_OF_A_PROJECT = ("pyproject.toml", "setup.py", "requirements.txt", "manage.py")
_LOGS = ("*.log", "*.log.[0-9]*", "*.log-[0-9]*", "nohup.out")
_SECRET_NAMES = (
    ".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_e*",
    "*htpasswd*", ".netrc", ".pypirc", ".npmrc", "*secret*", "*credential*", "token", "token.*",
    "*.token", "*_token", "*.session",
)  # fmt: skip
_EXAMPLES = ("*.example", "*.sample", "*.template", "*.dist", "*.md", "*.html")
_SECRET_KEY = (
    rb"(?:secret|passw(?:or)?d|passphrase|pwd|token|credential|"
    rb"(?:api|auth|private|access|signing)[_-]?key)\w*[\"']?[ \t]*[:=][ \t]*"
)
_SECRET_LITERAL = re.compile(
    rb"PRIVATE KEY-----|://[^/\s:@]+:[^/\s@{]+@|" + _SECRET_KEY + rb"[\"'][^\"'\n]{4}",
    re.IGNORECASE,
)
_SECRET_WORD = re.compile(_SECRET_KEY + rb"[^\s\"']{4}", re.IGNORECASE)
_SECRET_VALUE = re.compile(
    b"|".join([
        rb"(?<=PRIVATE KEY-----)([^-]{20,})-----END",
        rb"://[^/\s:@]+:([^/\s@{]{4,})@",
        rb"(?:Bearer|Basic) ([\w.+/=-]{12,})",
        _SECRET_KEY + rb"[rb]?(?:\"([^\"\n]{4,})|'([^'\n]{4,}))",
        rb"(?:secret|passw|token|key)\w*[\"']?(?:\][ \t]*=|,|: \w+ =)[ \t]*[\"']([^\"'\s]{8,})",
        _SECRET_KEY + rb"((?=[\w+/=-]*\d)[\w+/=-]{8,})[ \t\r]*$",  # unquoted, as in YAML
    ]),
    re.IGNORECASE | re.MULTILINE,
)  # fmt: skip
_VALUE = re.compile(r"""(?:[^=:]*[=:])?\s*(?:"([^"]*)"|'([^']*)'|(.*?)(?:\s+#.*|,)?\s*$)""")
_DATABASES = ("*.db", "*.sqlite", "*.sqlite3", "*.db-*", "*.sqlite-*", "*.sqlite3-*")
_DATA_NAMES = (
    "data", "var", "db", "state", "storage", "uploads", "media", "log", "logs", "instance",
    "backup*", "cache", "sessions", "collections", "*.log", "*.log.*", "nohup.out", "*.json",
    "*.jsonl", "*.csv", "*.pickle", "*.pkl", "*.dat", "*.state", "*.dump", "*dump*.sql", "*.gz",
    "*.tgz", "*.tar", "*.bz2", "*.xz", "*.zst", "*.zip",
)  # fmt: skip


def _named(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name.lower(), pattern.lower()) for pattern in patterns)


def looks_secret(text: bytes, name: str) -> bool:
    """In Python an unquoted value is an expression, and no secret."""
    unquoted = not name.endswith(".py") and _SECRET_WORD.search(text)
    return bool(unquoted or _SECRET_LITERAL.search(text))


def secret_values(path: Path) -> list[str]:
    """What a file of secrets or settings holds that should be shown nowhere."""
    return [value for value in secret_settings(_start(path), path.name) if len(value) >= 8]


def secret_settings(text: bytes, name: str) -> list[str]:
    """The value in each line that looks secret; in a file that is named so, in every line."""
    whole = _named(name, _SECRET_NAMES)
    lines = [line for line in text.splitlines() if whole or looks_secret(line, name)]
    found = (_VALUE.match(line.decode(errors="replace")) for line in lines)
    return [value for match in found if match for value in match.groups() if len(value or "") >= 4]


def secret_literals(text: bytes) -> list[str]:
    """The passwords, keys and tokens that seem to be typed into code or settings."""
    found = (value for match in _SECRET_VALUE.findall(text) for value in match)
    return [os.fsdecode(value) for value in found if value]


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1 << 16)


def is_program(path: Path) -> bool:
    return _start(path).startswith((b"#!", b"\x7fELF"))


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / sign) for sign in _SIGNS_OF_AN_ENVIRONMENT)


def _is_leftover(path: Path) -> bool:
    name = path.name
    if path.suffix == ".save" and "." not in path.stem:  # an editor's copy, or a daemon's state
        return os.path.lexists(path.parent / path.stem)
    return bool(_OF_A_MERGE_TOOL.search(name)) or (
        _named(name, _LEFTOVERS) and not name.endswith(".py")
    )


def is_placeholder(name: str) -> bool:
    return _named(PurePath(name).name, (".gitkeep", ".keep", ".gitignore", ".empty", "README*"))


def awaits_data(folder: Path) -> bool:
    """Whether the sources have this folder only so that the daemon finds it there."""
    named = folder.is_dir() and _named(folder.name, _DATA_NAMES)
    return named and all(is_placeholder(path.name) for path in folder.iterdir())


def _is_content(path: Path) -> bool:
    return not (path.is_dir() or is_placeholder(path.name))


def sort_new(root: Path, name: str) -> Kind:
    """Sort a file that git would commit. It is code unless there is a clear sign against."""
    path, parts = root / name, PurePath(name).parts
    places = [root.joinpath(*parts[: n + 1]) for n in range(len(parts))]
    if any(_named(part, CACHES) for part in parts) or any(map(_is_environment, places)):
        return "rebuildable"
    if any(map(_is_leftover, places)) and not path.is_symlink():
        return "leftover"
    if path.is_symlink():
        if (target := Path(os.path.realpath(path))).is_symlink():  # it leads in a circle
            return "leftover"
        return "code" if target.is_relative_to(root.resolve()) else "data"
    if {"tests", "test"} & set(parts) or _named(path.name, _EXAMPLES):
        return "code"
    if path.suffix == ".py":
        is_settings = re.search("settings|config|secret|credential", path.name)
        return "secret" if is_settings and looks_secret(_start(path), name) else "code"
    if _named(path.name, _DATABASES) or files.is_database(path):
        return "data"
    prose = path.suffix in (".rst", ".js", ".ts", ".css", ".po")
    if not prose and (_named(path.name, _SECRET_NAMES) or looks_secret(_start(path), name)):
        return "secret"
    return "code"


def sort_found(root: Path, name: str, *, ignored: bool) -> Kind:
    """Sort a file or a whole folder that was found in a running daemon's checkout."""
    path = root / name
    if _named(path.name, CACHES + (_BUILT if ignored else ())) or _is_environment(path):
        return "rebuildable"
    if _is_leftover(path) and not path.is_symlink():
        return "leftover"
    at_top = "/" not in name or any((path.parent / sign).exists() for sign in _SIGNS_OF_A_PROJECT)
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
    if path.suffix == ".py":
        return "secret" if ignored and looks_secret(_start(path), name) else "code"
    return "data" if ignored or _named(path.name, _DATA_NAMES if at_top else _LOGS) else "code"
