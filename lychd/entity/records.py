"""What passes between the Vessel and its extensions."""

import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from lychd_base.errors import LychdError


class Refusal(LychdError):
    """Raised by a hook to stop a call or an update. Elsewhere it is a fault like any other."""


@dataclass
class Call:
    """One call of the model. An extension may change `body`, and add to `notes`."""

    entity: str
    body: dict[str, Any]  # a chat completion request, as OpenAI's API has it
    thread: str = "main"
    origin: str = "gateway"  # or "talk", or the name of the extension that calls
    options: Mapping[str, str] = field(default_factory=dict)  # each header X-LychD-NAME, by name
    notes: dict[str, Any] = field(default_factory=dict)  # by extension: what it did to the call
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    time: float = field(default_factory=time.time)
    sent: Sequence[Mapping[str, Any]] = field(init=False)  # the messages, before any extension

    def __post_init__(self) -> None:
        self.sent = [dict(message) for message in self.body["messages"]]


@dataclass(frozen=True)
class Effect:
    """Something that is about to happen, for the wards to judge."""

    kind: Literal["call", "tool", "text", "scaffold", "ceremony", "path"]
    entity: str
    name: str = ""  # of the tool, block, step or path
    details: Mapping[str, Any] = field(default_factory=dict)  # such as a tool's arguments
    thread: str = ""


@dataclass(frozen=True)
class Verdict:
    decision: Literal["allow", "ask", "deny"]
    reason: str = ""
    request: str = ""  # of "ask": what the Magus has yet to answer, such as "r7"


@dataclass
class Reply:
    """The model's answer, as the caller got it."""

    text: str = ""
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    withheld: list[tuple[Effect, Verdict]] = field(default_factory=list)
    model: str = ""
    usage: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0
    error: str = ""  # why there is no answer, or only part of one


@dataclass(frozen=True)
class Event:
    """It may come twice after a crash, with the same `name` and `key`."""

    name: str
    key: str = ""
    entity: str | None = None  # None: it concerns them all
    data: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    """What `Context.keep` wrote to the journal."""

    id: int
    time: str
    kind: str
    data: Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    """A question for the Magus, who answers with `lychd approve` or `lychd deny`."""

    id: str
    time: str
    extension: str
    key: str
    entity: str
    thread: str
    question: str
    detail: str
    state: Literal["waiting", "approved", "denied"]
    reason: str


@dataclass(frozen=True)
class Candidate:
    """An update that has passed its tests."""

    cycle: int
    changed: Mapping[str, Sequence[str]]  # paths, by repository
    repaired: Mapping[str, Sequence[str]]  # those among them that the Smith changed
    declared: Callable[[str], dict[str, str]]  # as `Context.declared` would be, once it is active
    # Has the candidate's own `answer` hook answer, in the Tomb and on a copy of the state.
    ask: Callable[[Any], Any]


@dataclass(frozen=True)
class Panel:
    """A part of an entity's page in the Altar. All of it is shown as text."""

    title: str
    text: str = ""
    rows: Sequence[Mapping[str, object]] = ()  # a table: the first row's keys are its headings
    document: Callable[[], str] | None = None  # makes an HTML page that it links to; no script runs


@dataclass(frozen=True)
class Finding:
    text: str
    weight: Literal["note", "consent", "reject"] = "reject"
