"""Who is signed in. Only digests are stored, where the body cannot look."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path
from secrets import token_urlsafe

from lychd.home import Home
from lychd_base import files

LINK_LIFE, SESSION_LIFE = 10 * 60, 14 * 86400  # seconds


@dataclass(frozen=True)
class Session:
    """A browser sends a cookie to every port of a host, the body's too. So each session has a
    path of its own that nobody can guess, and its cookie is sent nowhere else."""

    place: str
    secret: str

    @property
    def base(self) -> str:
        return f"/altar/{self.place}"

    @property
    def form_token(self) -> str:
        return _digest("form", self.place, self.secret)


def invite(home: Home) -> str:
    """The path and query of a link that signs in once."""
    link = Session(token_urlsafe(12), token_urlsafe(24))
    _store(home, "link", link)
    return f"{link.base}/?code={link.secret}"


def accept(home: Home, link: Session) -> Session | None:
    if not _is_young(path := _file(home, "link", link), LINK_LIFE):
        return None
    try:
        path.unlink()
    except FileNotFoundError:  # another browser was quicker
        return None
    _store(home, "session", session := Session(link.place, token_urlsafe(24)))
    return session


def is_open(home: Home, session: Session) -> bool:
    return _is_young(_file(home, "session", session), SESSION_LIFE)


def close(home: Home, session: Session) -> None:
    _file(home, "session", session).unlink(missing_ok=True)


def close_all(home: Home) -> None:
    files.remove(_folder(home))


def metrics_token(home: Home) -> str:
    """A new one, in place of any earlier. It can read the metrics and nothing else."""
    for earlier in _folder(home).glob("metrics-*"):
        earlier.unlink()
    _store(home, "metrics", Session("", token := token_urlsafe(24)))
    return token


def reads_metrics(home: Home, token: str) -> bool:
    return _file(home, "metrics", Session("", token)).exists()


def _folder(home: Home) -> Path:
    return home.control / "altar"


def _file(home: Home, kind: str, session: Session) -> Path:
    return _folder(home) / f"{kind}-{_digest(kind, session.place, session.secret)}"


def _digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _store(home: Home, kind: str, session: Session) -> None:
    for old in (*_folder(home).glob("link-*"), *_folder(home).glob("session-*")):
        if not _is_young(old, SESSION_LIFE):
            old.unlink(missing_ok=True)
    files.write(_file(home, kind, session), "")


def _is_young(path: Path, life: float) -> bool:
    try:
        return time.time() - path.stat().st_mtime < life
    except FileNotFoundError:
        return False
