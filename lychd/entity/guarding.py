"""Put an effect before every extension that guards, and before the Magus if one of them asks."""

import json
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from lychd.entity import requests
from lychd.entity.records import Effect, Verdict
from lychd_base.files import digest

if TYPE_CHECKING:
    from lychd.entity.host import Host

_STRICTNESS = ("allow", "ask", "deny")


def guards(host: "Host") -> list[str]:
    """One that does not load counts, unless it was no guard, or waits to be promoted."""
    known = dict(before := host.journal.fact("guards") or {})
    for name in host.enabled:
        with host.isolated(name):
            known[name] = "guard" in host.load(name).hooks
    if known != before:
        host.journal.set_fact("guards", known)
    added = {name for name in host.enabled if host.home.local(name).folder.exists()}
    return [name for name in host.enabled if known.get(name, name not in added)]


def permit(host: "Host", effect: Effect, wait: float) -> Verdict:
    """It is "ask" only while the Magus has not answered. An answer holds for one such effect."""
    verdicts = {name: _verdict_of(host, name, effect) for name in host.guards}
    name = max(verdicts, key=lambda one: _STRICTNESS.index(verdicts[one].decision), default="")
    if (verdict := verdicts.get(name, Verdict("allow"))).decision != "ask":
        return verdict
    what = f"the {effect.kind} {effect.name}" if effect.name else f"this {effect.kind}"
    question = f"Allow {what} for {effect.entity}, once? {verdict.reason}"
    detail = json.dumps(effect.details, indent=1, sort_keys=True, ensure_ascii=False)
    asking = (name, digest(question, detail), effect.entity, effect.thread, question, detail)
    deadline = time.monotonic() + wait
    while True:
        request = requests.ask(host.journal, *asking)
        if request.state != "waiting" and requests.spend(host.journal, request):
            said = f"The Magus {request.state} {request.id}. {request.reason}".strip()
            return Verdict("allow" if request.state == "approved" else "deny", said)
        if request.state == "waiting" and time.monotonic() >= deadline:
            return replace(verdict, request=request.id)
        time.sleep(0.1)


def _verdict_of(host: "Host", name: str, effect: Effect) -> Verdict:
    try:
        verdict: Verdict = host.call(name, "guard", effect=effect) or Verdict("allow")
        _STRICTNESS.index(verdict.decision)
    except (Exception, SystemExit) as error:
        return Verdict("deny", f"A failing ward denies. {host.blame(name, error)}")
    return verdict
