"""Ask a body whether it is healthy. The trial boot and the Reactor ask in the same way."""

from __future__ import annotations

import http.client
import select
import time
import urllib.parse
from contextlib import closing
from typing import Callable

PATIENCE = 10  # seconds for one answer


def is_url(health: str) -> bool:
    return health.startswith(("http://", "https://"))


def ask(
    url: str, died: Callable[[], str | None] = lambda: None, via: tuple[str, int] | None = None
) -> str | None:
    """None if the URL answers with a success or a redirect, else what was wrong. No proxy.

    A held socket takes the question even when nobody is left to answer, which `died` tells.
    """
    try:
        parts = urllib.parse.urlsplit(url)
        is_secure = parts.scheme == "https"
        kind = http.client.HTTPSConnection if is_secure else http.client.HTTPConnection
        host, port = via or (parts.netloc, None)
        with closing(kind(host, port, timeout=PATIENCE)) as connection:
            path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
            connection.request("GET", path, headers={"Host": parts.netloc} if via else {})
            deadline = time.monotonic() + PATIENCE
            while not select.select([connection.sock], [], [], 0.1)[0]:
                if died() or time.monotonic() > deadline:
                    return f"{url} does not answer (timed out)"
            status = connection.getresponse().status
    except (OSError, ValueError, http.client.HTTPException) as error:
        return f"{url} does not answer ({error})"
    return None if status < 400 else f"{url} answers {status}"


def await_health(
    unwell: Callable[[], str | None], died: Callable[[], str | None], seconds: float
) -> str | None:
    """None as soon as the body is healthy, else why it was not in time."""
    started = time.monotonic()
    while True:
        fault = unwell()
        death = died()
        if death or not fault:
            return death
        waited = time.monotonic() - started
        if waited > seconds:
            return f"it was not healthy within {seconds:g} s: {fault}"
        time.sleep(min(0.5, 0.01 + waited / 20))


def stays_healthy(
    unwell: Callable[[], str | None], died: Callable[[], str | None], seconds: float
) -> str | None:
    """None if the body is still there, and answers every time, for so many seconds."""
    deadline = time.monotonic() + seconds
    while True:
        time.sleep(max(0, min(0.25, deadline - time.monotonic())))
        fault = unwell()
        fault = died() or fault
        if fault or time.monotonic() >= deadline:
            return fault
