"""What the Magus is told, as plain text."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from lychd import consent, secrets
from lychd.body import Body
from lychd.cli import views
from lychd.codex import Codex, Resident
from lychd.records import Cycle
from lychd.vessel import Vessel
from lychd_base.errors import LychdError
from lychd_crypt.upstream import shown

LINE, LINES = 500, 25  # at most
_NEWS = {
    "awaiting-consent": "needs your consent",
    "promoted": "was promoted",
    "rejected": "was rejected",
    "rolled-back": "was rolled back",
    "restored": "restored an earlier generation",
    "stuck": "is stuck, and the body is down",
}


def headline(cycle: Cycle) -> str | None:
    """None if the cycle's state is no news. It holds no word of upstream's."""
    is_held = cycle.state == "awaiting-consent" and cycle.needs_consent == [consent.HELD]
    if is_held or cycle.state not in _NEWS:
        return None
    return f"cycle {cycle.id} {_NEWS[cycle.state]}"


def details(vessel: Vessel, cycle: Cycle) -> Iterator[str]:
    """No trace and no diff: those can quote data, and a notification leaves the host."""
    for name, repo in cycle.repositories.items():
        if repo.moves and repo.target_label:
            yield f"{name}: {repo.base_label} to {repo.target_label}"
    if cycle.state == "awaiting-consent":
        yield from (f"Asked because {reason}." for reason in cycle.needs_consent[:10])
    if cycle.state == "stuck":
        yield f"Undoing its `{cycle.step}` step failed. Remove the cause, then run `lychd up`."
    yield from views.notice(vessel, cycle.state, cycle)


def redacted(vessel: Vessel, codex: Resident, text: str) -> str:
    if isinstance(codex, Codex):
        return shown(secrets.redact(Body(vessel.home, vessel.home.active(), codex), text))
    for name, secret in codex.own_secrets.items():
        with suppress(LychdError):
            if value := secrets.read(vessel.home, name, secret):
                text = text.replace(value, "[secret]")
    return shown(text)


def plain(lines: Iterable[str]) -> str:
    """Upstream's words can start no line of their own, reorder none, and summon nobody."""
    escaped = (
        "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line[:LINE])
        for line in list(lines)[:LINES]
    )
    # Chat services act on @everyone and <!channel> even in plain text, unless they are broken up.
    return re.sub(r"([@<])(?=\S)", "\\1\u200b", "\n".join(escaped))
