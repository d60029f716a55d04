"""Tell the Magus each piece of news once. What was told, and what is owed, is in the journal."""

import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

from pydantic import BaseModel

from lychd.codex import Resident
from lychd.codex.values import Secret
from lychd.entity import requests
from lychd.journal import Journal
from lychd.records import Cycle
from lychd.serve import delivery, messages
from lychd.vessel import Vessel
from lychd_base.errors import LychdError

MOST_OWED = 100


class Letter(BaseModel, extra="allow"):
    title: str
    text: str
    to: list[str]  # the destinations that do not have it yet
    consent_for: int | None = None
    requests: list[str] = []


class Ledger(BaseModel, extra="allow"):
    through: int = 0  # this cycle and all before it are settled, and were told
    told: list[str] = []  # the headlines of later ones
    destinations: dict[str, dict[str, str]] = {}  # references, of the last Codex that was right
    owed: list[Letter] = []
    asked: int = 0  # the last request of an extension that was told
    troubles: dict[str, list[str]] = {}  # for each that lasts, its last few messages


def begin(journal: Journal) -> None:
    """What had ended before the first `serve` is history, not news."""
    if journal.fact("notifications") is None:
        unsettled = journal.unsettled()
        through = (unsettled.id if unsettled else journal.next_id()) - 1
        journal.set_fact("notifications", Ledger(through=through).model_dump())


@dataclass
class Outbox:
    vessel: Vessel
    codex: Resident

    def __post_init__(self) -> None:
        self.ledger = Ledger.model_validate(self.vessel.journal.fact("notifications"))

    @property
    def destinations(self) -> dict[str, Secret]:
        return {name: Secret(**reference) for name, reference in self.ledger.destinations.items()}

    def note_destinations(self) -> None:
        """So that the Magus can be reached even if the Codex is wrong at the next start."""
        self.ledger.destinations = self.codex.vessel.model_dump(exclude_none=True)["notify"]
        self._save()

    def _save(self) -> None:
        if self.ledger.model_dump() != self.vessel.journal.fact("notifications"):
            self.vessel.journal.set_fact("notifications", self.ledger.model_dump())

    def _post(self, headline: str, lines: Iterable[str], consent_for: int | None = None) -> None:
        vessel, place = self.vessel, f"{socket.gethostname()}:{self.vessel.home.root}"
        lines = [messages.redacted(vessel, self.codex, line) for line in lines if line]
        altar = self.codex.vessel.public_url  # with no right to sign in: a letter leaves the host
        letter = Letter(
            title=f"LychD: {headline}",
            text=messages.plain([f"Home: {place}", *[f"Altar: {altar}/"] * bool(altar), *lines]),
            to=list(self.ledger.destinations),
            consent_for=consent_for,
        )
        self.ledger.owed = [*self.ledger.owed, letter][-MOST_OWED:]

    def collect(self) -> None:
        """Take the news from the journal, whichever command made it."""
        ledger, journal = self.ledger, self.vessel.journal
        cycles = list(takewhile(lambda cycle: cycle.id > ledger.through, journal.cycles()))
        for cycle in reversed(cycles):
            headline = messages.headline(cycle)
            if headline and headline not in ledger.told and not self._is_repeat(cycle):
                self.vessel.progress(headline)
                waits = cycle.id if cycle.state == "awaiting-consent" else None
                self._post(headline, messages.details(self.vessel, cycle), waits)
                ledger.told.append(headline)
        if unsettled := [cycle.id for cycle in cycles if not cycle.settled]:
            ledger.through = min(unsettled) - 1
        elif cycles:
            ledger.through, ledger.told = cycles[0].id, []
        self._collect_requests()
        self._save()

    def _collect_requests(self) -> None:
        """One letter for all that are new. It has no details, which can quote a conversation."""
        waiting = requests.waiting(self.vessel.journal)
        if not (new := [one for one in waiting if int(one.id[1:]) > self.ledger.asked]):
            return
        headline = f"request {new[0].id} needs" if len(new) == 1 else f"{len(new)} requests need"
        self.vessel.progress(f"{headline} your consent")
        name = new[0].id
        lines = [f"{one.id} of {one.extension}: {one.question}" for one in new[:10]]
        lines.append(f"Next: `lychd show {name}`, `lychd approve {name}` or `lychd deny {name}`.")
        self._post(f"{headline} your consent", lines)
        self.ledger.owed[-1].requests = [one.id for one in new]
        self.ledger.asked = int(new[-1].id[1:])

    def _is_repeat(self, cycle: Cycle) -> bool:
        """A rejection that may not last is tried again at each poll."""
        earlier = (old for old in self.vessel.journal.cycles("rejected") if old.id < cycle.id)
        old = next(earlier, None) if cycle.state == "rejected" else None
        return bool(old and old.worth_retrying and old.inputs == cycle.inputs)

    def trouble(self, what: str, error: LychdError, *, tell_at: int | None = 1) -> None:
        """Log it unless it is as before. Tell it once, when it has come `tell_at` times running."""
        before = self.ledger.troubles.get(what, [])
        said = messages.redacted(self.vessel, self.codex, f"{error.message} {error.hint}".strip())
        gist = re.sub(r"\d+", "0", said)  # timings differ from one failure to the next
        if gist not in before:
            self.vessel.progress(said)
        if len(before) + 1 == tell_at:
            self._post(what, [error.message, error.hint])
        if gist not in before or len(before) < (tell_at or 0):
            self.ledger.troubles[what] = [*before, gist][-10:]
        self._save()

    def mended(self, *troubles: str) -> None:
        for what in troubles:
            if self.ledger.troubles.pop(what, None):
                self.vessel.progress(f"no longer so: {what}")
        self._save()

    def deliver(self) -> None:
        """Each destination gets its letters in order; one that fails holds up no other."""
        ledger, journal = self.ledger, self.vessel.journal
        waiting = {request.id for request in requests.waiting(journal)}
        for letter in ledger.owed:
            waits = letter.consent_for
            is_moot = waits and journal.cycle(waits).state != "awaiting-consent"
            is_moot = is_moot or (bool(letter.requests) and waiting.isdisjoint(letter.requests))
            letter.to = [n for n in letter.to if n in ledger.destinations and not is_moot]
        for name, secret in self.destinations.items():
            try:
                for letter in (letter for letter in ledger.owed if name in letter.to):
                    with delivery.undisturbed():
                        delivery.send(self.vessel.home, name, secret, letter.title, letter.text)
                        letter.to.remove(name)
                        self.mended(f"{name} cannot be notified")
            except LychdError as error:
                self.trouble(f"{name} cannot be notified", error, tell_at=None)
        ledger.owed = [letter for letter in ledger.owed if letter.to]
        self._save()
