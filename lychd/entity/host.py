"""The host: a home's extensions, each kept apart from the faults of the others."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lychd import codex as codex_file
from lychd.entity import loading, promoted, requests
from lychd.entity.records import Effect, Entry, Event, Refusal, Request, Verdict
from lychd.entity.state import EVERYONE, SCRUB, State
from lychd.home import Home
from lychd.journal import Journal
from lychd.records import now
from lychd_base.errors import LychdError
from lychd_base.files import digest

if TYPE_CHECKING:
    from lychd.entity.context import Context

_STRICTNESS = ("allow", "ask", "deny")
_REFUSABLE = ("before-update", "after-rebirth")


class Host:
    """For one Codex and one generation: make another when either changes. Threads may share it."""

    def __init__(
        self,
        home: Home,
        tell: Callable[[str], None] = lambda text: None,
        *,
        generation: int | None = None,
        state: Path | None = None,
    ) -> None:
        self.home, self.tell, self._is_live = home, tell, not state
        self.generation = generation or (home.active().number if home.has_body else None)
        self.state = State(state or home.state_file, lambda: self.journal)
        self.faults: dict[str, str] = {}  # the last of each extension
        self._loaded: dict[str, loading.Loaded | LychdError] = {}
        self._thread = threading.local()

    @cached_property
    def codex(self) -> codex_file.Resident:
        return codex_file.resident(self.home.codex_file)

    @property
    def enabled(self) -> list[str]:
        return self.codex.enabled

    @cached_property
    def hosted(self) -> Path | None:
        number = self.generation
        return promoted.prepare(self.home, self.home.generation(number)) if number else None

    @cached_property
    def found(self) -> dict[str, loading.Found]:
        return loading.find(self.hosted)

    @property
    def journal(self) -> Journal:
        """This thread's connection."""
        if not hasattr(self._thread, "journal"):
            self.home.root.mkdir(0o700, parents=True, exist_ok=True)
            self._thread.journal = Journal(self.home.journal_file)
        journal: Journal = self._thread.journal
        return journal

    def close(self) -> None:
        self.state.close()
        if journal := vars(self._thread).pop("journal", None):
            journal.close()

    def context(self, name: str) -> "Context":
        from lychd.entity.context import Context

        return Context(self, name)

    def load(self, name: str) -> loading.Loaded:
        if name not in self._loaded:
            try:
                if name not in self.found:
                    raise LychdError(f"it is not installed (these are: {', '.join(self.found)})")
                self._loaded[name] = loading.load(self.found[name])
            except (Exception, SystemExit) as error:
                self._loaded[name] = LychdError(
                    f"The extension {name} does not load: {said(error)}."
                )
        if isinstance(loaded := self._loaded[name], LychdError):
            raise LychdError(loaded.message)
        return loaded

    def call(self, name: str, hook: str, **arguments: Any) -> Any:
        """One extension's hook. None if it has no such hook."""
        if not (found := self.load(name).hooks.get(hook)):
            return None
        arguments["context"] = self.context(name)
        return found.function(*(arguments[argument] for argument in found.argnames))

    @contextmanager
    def isolated(self, name: str, *, may_refuse: bool = False) -> Iterator[None]:
        """A fault within is named, once, and goes no further."""
        try:
            yield
        except (Exception, SystemExit) as error:
            if may_refuse and isinstance(error, Refusal):
                raise
            self._blame(name, error)

    def _blame(self, name: str, error: BaseException) -> str:
        text = said(error) if name in said(error) else f"The extension {name}: {said(error)}"
        if self.faults.get(name) != text:
            self.faults[name] = text
            self.tell(text)
            with suppress(sqlite3.Error):  # a full disk may be the very fault
                self.journal.log(None, "fault", text)
                self.journal.set_fact(f"fault of {name}", {"time": now(), "text": text})
        return text

    def each(self, hook: str, *, may_refuse: bool = False, **arguments: Any) -> dict[str, Any]:
        """What the hook of each enabled extension gave, of those that did not fail."""
        results = {}
        for name in self.enabled:
            with self.isolated(name, may_refuse=may_refuse):
                if hook in self.load(name).hooks:
                    results[name] = self.call(name, hook, **arguments)
        return results

    def emit(self, event: Event) -> None:
        self.each("on_event", may_refuse=event.name in _REFUSABLE, event=event)

    def tick(self) -> None:
        self._tell_answers()
        self.each("tick")

    # The state

    def ready(self, name: str, *, scrubs: bool = True) -> sqlite3.Connection:
        """The state, with this extension's tables migrated and level with the journal."""
        loaded = self.load(name)
        if not loaded.scripts:
            raise LychdError(f"The extension {name} has no migrations, and so no state.")
        if not {*loaded.scripts} <= {*self.state.branches().get(name, [])}:
            if self._is_live and self._is_leaving():
                raise LychdError(f"The state of {name} is passing to another generation.")
            self.migrate(name, loaded.scripts)
        self.state.catch_up(name, partial(self._apply, name))
        if scrubs:
            self.state.scrub()
        return self.state.db

    def migrate(self, name: str, scripts: list[str], *, down: bool = False) -> None:
        from lychd.entity.branches import migrate  # slow to import, and seldom needed

        if self.state.db.in_transaction:  # the migration would wait for it in vain
            raise LychdError(f"The state of {name} was first used within another's `writing`.")
        migrate(self.state.path, name, self.load(name).migrations, scripts, down=down)

    def _is_leaving(self) -> bool:
        """Then it must not migrate again what is being downgraded for an earlier one."""
        cycle = self.journal.unsettled()
        if cycle and cycle.state == "switching" and (cycle.undoing or cycle.kind == "rollback"):
            return self.generation == (cycle.generation if cycle.undoing else cycle.previous)
        return self.home.has_body and self.generation != self.home.active().number

    def _apply(self, name: str, db: sqlite3.Connection, entry: Entry, everyones: bool) -> None:
        if not everyones:
            self.call(name, "apply", db=db, entry=entry)
        elif entry.kind == "forget":
            before = db.total_changes
            self.call(name, "forget", db=db, **entry.data)
            self.state.has_forgotten |= db.total_changes != before

    def forget(self, entity: str, thread: str | None) -> None:
        with self.state.writing():
            self.state.keep(EVERYONE, "forget", {"entity": entity, "thread": thread})
        requests.forget(self.journal, entity, thread)
        lagging = []
        for name in self.state.branches():
            try:
                self.ready(name, scrubs=False)
            except Exception as error:
                lagging.append(self._blame(name, error))
        self.state.scrub()
        for statement in SCRUB:
            self.journal.sql(statement)
        if lagging:
            raise LychdError(
                f"Not every extension has forgotten it yet. {' '.join(lagging)}",
                "That one forgets it before it next reads its state.",
            )

    # Wards and consent

    @cached_property
    def guards(self) -> list[str]:
        """One that does not load counts, unless it was no guard, or waits to be promoted."""
        known = dict(before := self.journal.fact("guards") or {})
        for name in self.enabled:
            with self.isolated(name):
                known[name] = "guard" in self.load(name).hooks
        if known != before:
            self.journal.set_fact("guards", known)
        added = {name for name in self.enabled if self.home.local(name).folder.exists()}
        return [name for name in self.enabled if known.get(name, name not in added)]

    def permit(self, effect: Effect, wait: float = 0) -> Verdict:
        """ "ask" only while the Magus has not answered. An answer holds for one such effect."""
        verdicts = {name: self._guard(name, effect) for name in self.guards}
        name = max(verdicts, key=lambda one: _STRICTNESS.index(verdicts[one].decision), default="")
        if (verdict := verdicts.get(name, Verdict("allow"))).decision != "ask":
            return verdict
        what = f"the {effect.kind} {effect.name}" if effect.name else f"this {effect.kind}"
        question = f"Allow {what} for {effect.entity}, once? {verdict.reason}"
        detail = json.dumps(effect.details, indent=1, sort_keys=True, ensure_ascii=False)
        asking = (name, digest(question, detail), effect.entity, effect.thread, question, detail)
        deadline = time.monotonic() + wait
        while True:
            request = requests.ask(self.journal, *asking)
            if request.state != "waiting" and requests.spend(self.journal, request):
                said = f"The Magus {request.state} {request.id}. {request.reason}".strip()
                return Verdict("allow" if request.state == "approved" else "deny", said)
            if request.state == "waiting" and time.monotonic() >= deadline:
                return replace(verdict, request=request.id)
            time.sleep(0.1)

    def _guard(self, name: str, effect: Effect) -> Verdict:
        try:
            verdict: Verdict = self.call(name, "guard", effect=effect) or Verdict("allow")
            _STRICTNESS.index(verdict.decision)
        except (Exception, SystemExit) as error:
            return Verdict("deny", f"A failing ward denies. {self._blame(name, error)}")
        return verdict

    def answer(self, name: str, *, approved: bool, reason: str = "") -> Request:
        request = requests.answer(self.journal, name, approved=approved, reason=reason)
        self._tell_answers()
        return request

    def _tell_answers(self) -> None:
        for request in requests.untold(self.journal):
            with self.isolated(request.extension):
                self.call(request.extension, "answered", request=request)
                requests.mark_told(self.journal, request)


def said(error: BaseException) -> str:
    return error.message if isinstance(error, LychdError) else f"{type(error).__name__}: {error}"
