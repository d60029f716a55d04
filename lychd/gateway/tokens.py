"""Each entity has a token, which says whose a request is. It gives no other power."""

import hmac
import re
from secrets import token_urlsafe

from lychd import secrets
from lychd.codex.entity import Named
from lychd.entity.host import Host
from lychd_base import files
from lychd_base.errors import LychdError


def of(host: Host, entity: str) -> str:
    name, made = f"entities.{entity}.token", host.home.entity / f"{entity}.token"
    if not (secret := host.codex.entities.get(entity, Named()).token):
        if not made.exists():
            _make(host, entity)
        token, name = made.read_text(errors="replace"), str(made)
    else:
        try:
            token = secrets.read(host.home, name, secret)
        except LychdError as error:
            raise LychdError(error.message, "Set it where LychD runs, and retry.") from None
    if not re.fullmatch("[!-~]+", token := token.lstrip("\ufeff").strip()):
        raise LychdError(f"The token {name} is not one word of ASCII.", "Correct it.")
    return token


def _make(host: Host, entity: str) -> None:
    host.home.entity.mkdir(0o700, exist_ok=True)
    held = files.lock(host.home.control / "token.lock", wait=True)
    assert held
    with held:
        if not (path := host.home.entity / f"{entity}.token").exists():
            (staged := files.staging(path)).touch(0o600)
            staged.write_text(f"lychd-{token_urlsafe(32)}\n")
            files.sync(staged)
            files.publish(staged, path)


def entity(host: Host, given: str) -> str | None:
    """Whose token it is. One that cannot be read, or that two of them have, is nobody's."""
    owners = []
    for name in host.codex.names:
        try:
            if hmac.compare_digest(of(host, name).encode(), given.encode()):
                owners.append(name)
        except LychdError as error:
            _say_once(host, f"token of {name}", f"{error.message} {error.hint}")
    if len(owners) > 1:
        _say_once(
            host, "shared token", f"{' and '.join(owners)} have one token. Give each its own."
        )
    return owners[0] if len(owners) == 1 else None


def _say_once(host: Host, what: str, text: str) -> None:
    if host.faults.get(what) != text:
        host.faults[what] = text
        host.tell(text)
