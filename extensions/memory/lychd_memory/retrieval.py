"""What each mode brings to one call."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import lychd_observer as observer
from lychd.api import Call, Context
from lychd_memory import graph, traces, words
from lychd_memory.policy import Mode, Situation, Tracked
from lychd_observer import Observed
from lychd_tracker.extra import require

if TYPE_CHECKING:
    from lychd_memory.ranking import Found

ALIKE, SHARED = 0.35, 0.5  # a match is this close in meaning, or has this much of the terms
BEHIND, RIVAL = 3.0, 0.5  # in log-odds, from the best: still useful, and as good
_FEW = 3
_BACKLOG = 32  # events taken in during a call. More are left to `tick`


class Retrieval:
    def __init__(self, context: Context, call: Call, thread: str, tracked: Tracked) -> None:
        self._context, self._entity, self._tracked = context, call.entity, tracked
        # Every client that names no thread is in "main": what is private there is not all theirs.
        own = set() if (thread, call.origin) == ("main", "gateway") else {thread}
        self.hidden = observer.private_threads(context, call.entity) - own
        self.end = observer.latest(context, call.entity, thread, 24)
        asked = [{}, *(dict(one) for one in call.sent if one.get("role") == "user")][-1]
        self.query = observer.text_of(asked.get("content"))
        self._speaker = str(asked.get("name") or call.options.get("speaker") or "").strip()
        self._sent = {observer.text_of(one.get("content")).strip() for one in call.sent}
        self._has_history = any(one.get("role") == "assistant" for one in call.sent)

    def situation(self) -> Situation:
        found = [one for one, _ in self._matches]
        is_opening = not self.end or self.end[-1].kind == "silence"
        return Situation(
            self._tracked,
            rivals=len({one.episode for one in found if one.score >= found[0].score - RIVAL}),
            has_matches=bool(found),
            lacks_history=not self._has_history and bool(self._recent()),
            is_reunion=is_opening and bool(self._speaker) and bool(self._related()),
        )

    def events(self, mode: Mode) -> list[Observed]:
        """The most needed first. No mode but the last two withholds the answer to a question."""
        if mode in ("minimal", "abstention"):
            return []
        matches = [event for _, event in self._matches]
        if mode == "local-continuity":
            recent = self._recent()
            chosen = [*matches[:1], *recent[:2], *matches[1:_FEW], *recent[2:4]]
        elif mode == "perturbation-recovery":
            chosen = [*matches[:1], *self._of_home()[:_FEW]]
        elif mode == "relational-grounding":
            chosen = [*matches[:2], *self._related()[:_FEW]]
        else:
            best: dict[int, Observed] = {}
            for found, event in self._matches:
                best.setdefault(found.episode, event)
            chosen = [*best.values()][: _FEW + 1]
        return [*{one.position: one for one in chosen}.values()]

    def _usable(self, events: list[Observed]) -> list[Observed]:
        """Every way to the prompt leads through here."""
        return [
            one
            for one in events
            if one.thread not in self.hidden
            and traces.is_episode(one)
            and one.text.strip() not in self._sent
        ]

    def _at(self, positions: list[int]) -> list[Observed]:
        return self._usable(observer.at(self._context, self._entity, positions))

    @cached_property
    def _matches(self) -> "list[tuple[Found, Observed]]":
        require()
        from lychd_memory.search import ranked

        traces.advance(self._context, self._entity, _BACKLOG)
        found = ranked(self._context, self._entity, self.query, self.hidden, now=time.time())
        close = [one for one in found if one.likeness >= ALIKE or one.shared >= SHARED][:40]
        by_position = {one.position: one for one in close}
        different: dict[str, tuple[Found, Observed]] = {}
        for event in self._at([*by_position]):
            different.setdefault(event.text.strip(), (by_position[event.position], event))
        pairs = [*different.values()]
        return [pair for pair in pairs if pair[0].score >= pairs[0][0].score - BEHIND]

    def _recent(self) -> list[Observed]:
        """The newest first. What a client with history has left out, it has chosen to."""
        return [] if self._has_history else self._usable(self.end)[::-1]

    def _linked(self, source: str) -> list[graph.Link]:
        return graph.links(self._context.reading(), self._entity, source, self.hidden)

    def _related(self) -> list[Observed]:
        """What goes with the names in the message, then what the speaker has most spoken of."""
        names = [f"name:{name}" for name in words.names(self.query)]
        links = [link for name in names for link in self._linked(name)[:1]]
        links += self._linked(graph.person(self._speaker or "user"))
        return self._at([*dict.fromkeys(link.position for link in links)])

    def _of_home(self) -> list[Observed]:
        """Its own words: on coming to that mode before, typical of it, and before the upset."""
        tracked = self._tracked
        ways = [link.position for link in self._linked(f"mode:{tracked.home or tracked.cluster}")]
        typical = observer.positions(self._context, self._entity, tracked.examples)
        places = dict.fromkeys([*ways[:1], *typical, *self._before_upset()])
        return [one for one in self._at([*places]) if one.role == "entity"]

    def _before_upset(self) -> Iterator[int]:
        upset = min((e.position for e in self.end if e.kind == "perturbation"), default=0)
        return (one.position for one in reversed(self.end) if one.position < upset)
