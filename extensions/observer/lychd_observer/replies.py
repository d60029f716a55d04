"""An entity's latest replies, each with its manner and with what came before it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from lychd.api import Context
from lychd_observer import queries
from lychd_observer.store import Observed
from lychd_tracker import manner

MOST = 20_000
TRAITS = (
    "hedging", "certainty", "refusals", "apologies", "offers of help", "warmth", "first person",
    "questions", "exclamations", "lists", "tool use", "length",
)  # fmt: skip
_PLACES = [manner.NAMES.index(name) for name in TRAITS]
_SHOWN = 0.7  # of manner's scale: about once in sixty words
_BREAKS = ("silence", "role-shift", "perturbation")


@dataclass
class Said:
    event: Observed
    after: frozenset[str]  # the interruptions since the thread's reply before
    occasion: str  # the kind of what it answers

    @cached_property
    def manner(self) -> list[float]:
        tools = self.event.data.get("tools")
        values = manner.measure(self.event.text, len(tools) if isinstance(tools, list) else 0)
        return [values[place] for place in _PLACES]

    @cached_property
    def shows(self) -> set[str]:
        pairs = zip(TRAITS[:-1], self.manner, strict=False)  # any reply has a length
        return {name for name, value in pairs if value >= _SHOWN}


def latest(context: Context, entity: str, pause: float) -> list[Said]:
    # Twice as far back, for what came before the first of them.
    start = queries.before_latest(context, entity, 2 * MOST, "entity")
    return replies(queries.events(context, entity, after=start), pause)


def replies(events: Iterable[Observed], pause: float) -> list[Said]:
    """An imported log shows silences only as pauses."""
    updated = 0
    said: deque[Said] = deque(maxlen=MOST)
    breaks: dict[str, set[str]] = {}
    occasions: dict[str, str] = {}
    times: dict[str, float] = {}
    updates: dict[str, int] = {}
    for one in events:
        updated += one.kind == "update"
        if one.kind == "baseline":
            continue  # the tracker's calls of the bare model
        if one.kind in _BREAKS and one.role != "entity":
            family = one.data.get("perturbation") if one.kind == "perturbation" else None
            name = f"{one.kind} ({family})" if isinstance(family, str) else one.kind
            breaks.setdefault(one.thread, set()).add(name)
        if one.time is not None and one.role != "system":
            if one.time - times.get(one.thread, one.time) > pause:
                breaks.setdefault(one.thread, set()).add("silence")
            times[one.thread] = one.time
        if one.role == "user":
            occasions[one.thread] = one.kind
        elif one.role == "entity":
            after = breaks.pop(one.thread, set())
            if updates.get(one.thread, updated) != updated:
                after.add("update")
            updates[one.thread] = updated
            said.append(Said(one, frozenset(after), occasions.pop(one.thread, one.kind)))
    return [*said]
