"""The hooks. An extension is a module with some of these functions, each marked with `hook`.

A function need only name the arguments that it uses. Hooks run in the order of the Codex's
`enable`, and may be called from several threads and processes at once.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

import pluggy

from lychd.entity.records import (
    Call,
    Candidate,
    Effect,
    Entry,
    Event,
    Finding,
    Panel,
    Reply,
    Request,
    Verdict,
)

if TYPE_CHECKING:
    from starlette.routing import BaseRoute
    from typer import Typer

    from lychd.entity.context import Context

hook = pluggy.HookimplMarker("lychd")
_spec = pluggy.HookspecMarker("lychd")


# mypy: disable-error-code="empty-body"
class Hooks:
    # These work once the extension is installed.

    @_spec
    def commands(self) -> "Typer":
        """Its commands and groups become `lychd`'s. Each begins with `open_context`."""

    @_spec
    def actions(self, context: "Context") -> Mapping[str, Callable[..., Any]]:
        """What others can call with `Context.act`: each takes the entity, then keywords."""

    @_spec
    def apply(self, context: "Context", db: Connection, entry: Entry) -> None:
        """Write a kept entry into the state: when it is kept, and again after a restore."""

    @_spec
    def forget(self, context: "Context", db: Connection, entity: str, thread: str | None) -> None:
        """Delete all that came from a thread or, with None, from any thread of the entity."""

    @_spec
    def answered(self, context: "Context", request: Request) -> None:
        """The Magus has answered one of this extension's requests. It may come twice."""

    # These only where the Codex enables it.

    @_spec
    def routes(self, context: "Context") -> "Sequence[BaseRoute]":
        """Served under /v1/NAME, behind the gateway's tokens. See `request.state.entity`."""

    @_spec
    def panels(self, context: "Context", entity: str) -> Iterable[Panel]:
        """This extension's page about an entity, in the Altar."""

    @_spec
    def on_event(self, context: "Context", event: Event) -> None:
        """A `Refusal` of "before-update" stops the update; of "after-rebirth", rolls it back.

        The data of "before-update" also has `changed` and `repaired`, as a `Candidate` does.
        """

    @_spec
    def tick(self, context: "Context") -> None:
        """Called every few seconds by `lychd serve`."""

    @_spec
    def before_call(self, context: "Context", call: Call) -> None:
        """Change the request, or stop it with a `Refusal`."""

    @_spec
    def holds_text(self, context: "Context", call: Call) -> bool:
        """Whether a streamed answer has to wait until `guard` has seen all of its text."""

    @_spec
    def guard(self, context: "Context", effect: Effect) -> Verdict | None:
        """The strictest verdict wins, and an exception denies."""

    @_spec
    def after_call(self, context: "Context", call: Call, reply: Reply) -> None:
        """The call has ended, well or not."""

    @_spec
    def inventory(self, context: "Context") -> Mapping[str, str]:
        """What must outlast an update, by name. A value that is not empty must stay the same."""

    @_spec
    def check_candidate(self, context: "Context", candidate: Candidate) -> Iterable[Finding]:
        """Runs in the Vessel, from the running generation."""

    @_spec
    def answer(self, context: "Context", question: Any) -> Any:
        """Runs in the Tomb, from the candidate, for `Candidate.ask`. JSON values in and out."""
