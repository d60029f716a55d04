"""The host: a home's extensions, each kept apart from the faults of the others."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lychd import codex as codex_file
from lychd.entity import guarding, loading, promoted, requests
from lychd.entity.records import Effect, Event, Refusal, Request, Verdict
from lychd.entity.state import State
from lychd.home import Home
from lychd.journal import Journal
from lychd.records import now
from lychd_base.errors import LychdError

if TYPE_CHECKING:
    from lychd.entity.context import Context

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
        self.home, self.tell, self.is_live = home, tell, not state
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
            self.blame(name, error)

    def blame(self, name: str, error: BaseException) -> str:
        """Name a fault, unless it was that extension's last one too. Returns its text."""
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

    @cached_property
    def guards(self) -> list[str]:
        return guarding.guards(self)

    def permit(self, effect: Effect, wait: float = 0) -> Verdict:
        return guarding.permit(self, effect, wait)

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
