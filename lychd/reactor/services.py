"""The services outside the home that the body relies on."""

import socket
from collections.abc import Iterator
from functools import partial

from lychd import secrets
from lychd.body import Body
from lychd.codex.hosting import Service
from lychd.reactor import live
from lychd_tomb.inside import health


def faults(body: Body) -> Iterator[str]:
    for name, service in body.codex.services.items():
        if fault := health.await_health(
            partial(_ask, body, service), lambda: None, service.timeout
        ):
            yield secrets.redact(body, f"The service {name} is down, as {fault.splitlines()[0]}.")


def _ask(body: Body, service: Service) -> str | None:
    if service.address:
        host, _, port = service.address.rpartition(":")
        try:
            socket.create_connection((host.strip("[]") or None, int(port)), service.timeout).close()
        except (OSError, UnicodeError) as error:
            return f"{service.address} does not answer ({error})"
    if health.is_url(service.health):
        return health.ask(service.health)
    return live.check(body, service.health, service.timeout) if service.health else None
