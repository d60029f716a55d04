"""What an extension is given: its settings, its state, and the Vessel's services."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lychd import codex
from lychd.codex.entity import DEFAULT
from lychd.codex.values import NAME
from lychd.entity import requests, tables
from lychd.entity.declared import Unreadable, declared
from lychd.entity.host import Host, said
from lychd.entity.records import Call, Effect, Entry, Event, Refusal, Reply, Request, Verdict
from lychd.home import Home
from lychd_base.errors import LychdError

T = TypeVar("T", bound=BaseModel)


class Context:
    def __init__(self, host: Host, name: str) -> None:
        self._host, self.name = host, name

    # The home

    @property
    def home(self) -> Path:
        return self._host.home.root

    @property
    def generation(self) -> int | None:
        """The active one. None in a home with no body."""
        return self._host.generation

    @property
    def enabled(self) -> list[str]:
        return self._host.enabled

    @property
    def entities(self) -> list[str]:
        return self._host.codex.names

    def entity(self, name: str | None = None) -> str:
        """The entity that a command means, given its --entity."""
        if name is None and len(self.entities) > 1:
            raise LychdError(f"There are {', '.join(self.entities)}.", "Choose with --entity.")
        if name is not None and not re.fullmatch(NAME, name):
            raise LychdError(f"An entity cannot be called {name!r}.")
        return name or next(iter(self.entities), DEFAULT)

    def settings(self, model: type[T]) -> T:
        """The Codex's [entity.settings.NAME]."""
        try:
            return model.model_validate(self._host.codex.entity.settings.get(self.name, {}))
        except ValidationError as error:
            raise LychdError(
                f"[entity.settings.{self.name}] in the Codex is wrong: {codex.problems(error)}.",
                "Correct it and retry.",
            ) from None

    def declared(self, kind: str, unreadable: Unreadable | None = None) -> dict[str, str]:
        """The text of each KIND/*.toml in the home, by that name, and of each .lychd/KIND/*.toml
        in the active generation's repositories, as REPOSITORY/.lychd/KIND/NAME.toml.

        A file that cannot be read raises, or is left out and passed to `unreadable`.
        """
        return declared(self.home, self._host.hosted, kind, unreadable)

    # The state

    def reading(self) -> Connection:
        """This thread's connection, with rows by name. Ask again for each piece of work."""
        return tables.ready(self._host, self.name)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, during which nobody else writes or keeps anything."""
        self.reading()  # a migration has a transaction of its own
        with self._host.state.writing():
            yield self.reading()

    def keep(self, kind: str, data: Mapping[str, Any]) -> Entry:
        """Write to the journal, for good, and have the `apply` hook write it to the state.

        Within `writing`, check first and keep last: it stays even if the transaction fails.
        """
        with self.writing(), self._host.journal.together():  # what `apply` refuses is not kept
            entry = self._host.state.keep(self.name, kind, data)
            self.reading()
        return entry

    def rewrite(self, entry: int, data: Mapping[str, Any]) -> None:
        """For the `forget` hook alone: take what is forgotten out of a kept entry."""
        update = "UPDATE entries SET data = ? WHERE id = ? AND extension = ?"
        self._host.journal.sql(update, json.dumps(data), entry, self.name)

    def forget(self, entity: str, thread: str | None = None) -> None:
        """Have every extension forget a thread or all of them, now and after any restore."""
        from lychd.entity.copies import sweep

        sweep(self._host.home)
        tables.forget(self._host, entity, thread)

    @contextmanager
    def copy(self) -> Iterator["Context"]:
        """A context on throw-away copies of the state and the journal.

        What an extension keeps elsewhere, in files or on a server, is not copied.
        """
        from lychd.entity.copies import copied

        with copied(self._host) as host:
            yield Context(host, self.name)

    def log(self, name: str, text: str) -> None:
        """An event in the journal. It is never erased, so it should quote no conversation."""
        self._host.journal.log(None, f"{self.name}:{name}", text)

    # Wards and consent

    def permit(self, effect: Effect, wait: float = 0) -> Verdict:
        """The wards' verdict, waiting so many seconds for the Magus. Go on only with "allow"."""
        return self._host.permit(effect, wait)

    def ask(
        self, key: str, entity: str, question: str, detail: str = "", thread: str = ""
    ) -> Request:
        """The same words give the same request, with its answer if it has one, until `spend`."""
        return requests.ask(self._host.journal, self.name, key, entity, thread, question, detail)

    def spend(self, request: Request) -> bool:
        """Be done with a request, answered or not. False if that had been done before."""
        return requests.spend(self._host.journal, request)

    def waiting(self) -> list[Request]:
        return [one for one in requests.waiting(self._host.journal) if one.extension == self.name]

    # Others

    def chat(
        self,
        entity: str,
        messages: Sequence[Mapping[str, Any]],
        *,
        thread: str = "main",
        options: Mapping[str, str] | None = None,
        timeout: float = 600,
        **parameters: Any,
    ) -> Reply:
        """Call the entity's model as the gateway does. With no answer, it raises."""
        from lychd.gateway.calling import complete

        body = {"messages": [dict(message) for message in messages], **parameters}
        return complete(self._host, Call(entity, body, thread, self.name, options or {}), timeout)

    def prompt(
        self,
        entity: str,
        messages: Sequence[Mapping[str, Any]],
        *,
        thread: str = "main",
        options: Mapping[str, str] | None = None,
    ) -> Call:
        """The call as the `before_call` hooks leave it. If one of them fails, it raises.

        The model is not called. The hooks may write to the state, so consider a `copy`.
        """
        body = {"messages": [dict(message) for message in messages]}
        call = Call(entity, body, thread, self.name, options or {})
        for name in self.enabled:
            try:
                self._host.call(name, "before_call", call=call)
            except Refusal:
                raise
            except (Exception, SystemExit) as error:
                raise LychdError(f"The extension {name} failed on a call: {said(error)}") from error
        return call

    def complete(self, entity: str, body: Mapping[str, Any], timeout: float = 600) -> Reply:
        """Send a finished request to the entity's model. With no answer, it raises.

        No hook runs: nothing is added, judged by a ward, counted against a budget or recorded.
        """
        from lychd.entity.copies import bare
        from lychd.gateway.calling import complete

        return complete(bare(self._host), Call(entity, dict(body), origin=self.name), timeout)

    def model(self, entity: str) -> str:
        """The name of the entity's model."""
        return self._host.codex.model_of(entity).name

    def emit(self, event: Event) -> None:
        self._host.emit(event)

    def act(self, action: str, entity: str, /, **arguments: Any) -> Any:
        """Call "EXTENSION.ACTION"."""
        name, _, which = action.rpartition(".")
        offered = self._host.call(name, "actions") or {}
        if which not in offered:
            raise LychdError(f"There is no action {action}.", f"There are: {', '.join(offered)}.")
        return offered[which](entity, **arguments)

    def of(self, extension: str) -> "Context":
        """For calling the public functions of another extension."""
        return Context(self._host, extension)


@cache
def command_host() -> Host:
    from lychd.cli.common import invocation, progress

    return Host(Home(invocation.home), progress)


def open_context(extension: str) -> Context:
    """For a command: its extension's context, in the home of this call."""
    return command_host().context(extension)
