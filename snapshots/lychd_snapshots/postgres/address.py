"""The URL of a PostgreSQL database, as libpq and SQLAlchemy's drivers write it."""

import getpass
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

DEFAULT_HOST, DEFAULT_PORT = "/var/run/postgresql", 5432
NAME_LIMIT = 63  # bytes; the server cuts longer names short
_PLACE = ("host", "port", "user", "dbname")
_SECURITY = ("ssl", "gss", "krb", "channel_binding", "require", "passfile")
_PASSWORDS = ("password", "sslpassword")


@dataclass(frozen=True)
class Address:
    host: str  # or the folder of a socket
    port: int
    user: str
    database: str
    security: dict[str, str] = field(default_factory=dict)  # libpq's sslmode and the like

    def __str__(self) -> str:
        return f"{self.database}@{self.host}:{self.port}"


def is_url(url: str) -> bool:
    return bool(re.match(r"postgres(ql)?(\+\w+)?://", url))


def without_password(url: str) -> str:
    # Up to the last `@`, since people leave `/`, `?` and `@` in a password unescaped.
    url = re.sub(r"^([^/]*//[^:/?\[]*):.*@", r"\1@", url)
    start, _, query = url.partition("?")
    pairs = [p for p in query.split("&") if unquote(p.partition("=")[0]).lower() not in _PASSWORDS]
    return f"{start}?{'&'.join(pairs)}" if query and pairs else start


def parse(url: str) -> Address:
    """Raises a ValueError that quotes no part of the URL."""
    if without_password(url) != url.removesuffix("?"):
        raise ValueError('must hold no password: give that as `password = { file = "PATH" }`')
    try:
        parts = urlsplit(url, allow_fragments=False)
        query = dict(parse_qsl(parts.query))
        port = int(query.get("port") or parts.port or DEFAULT_PORT)
    except ValueError:
        raise ValueError("must name one host, and its port by number") from None
    host = query.get("host") or unquote(parts.hostname or "") or DEFAULT_HOST
    if "," in host or query.keys() & {"service", "hostaddr"} or not 0 < port < 65536:
        raise ValueError("must name one host and port, and no `service` or `hostaddr`")
    database = query.get("dbname") or unquote(parts.path[1:])
    if not 0 < len(database.encode()) <= NAME_LIMIT or re.search(r"[\0-\x1f]", database):
        raise ValueError("must name the database, as in postgresql://USER@HOST/DATABASE")
    user = query.get("user") or unquote(parts.username or "") or getpass.getuser()
    security = {key: value for key, value in query.items() if key.startswith(_SECURITY)}
    if mode := security.pop("ssl", None):  # asyncpg's spelling
        security["sslmode"] = "require" if mode == "true" else mode
    return Address(host, port, user, database, security)


def redirected(url: str, sockets: Path) -> str:
    """The same driver, role, database and options, on the server whose socket is in `sockets`."""
    address, parts = parse(url), urlsplit(url, allow_fragments=False)
    rest = [
        p for p in parse_qsl(parts.query) if p[0] not in _PLACE and not p[0].startswith(_SECURITY)
    ]
    query = urlencode([("host", str(sockets)), *rest], safe="/", quote_via=quote)
    user, database = quote(address.user, safe=""), quote(address.database, safe="")
    return f"{parts.scheme}://{user}@/{database}?{query}"
