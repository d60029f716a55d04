"""What is recorded while the entity runs: its calls, its silences, and its updates."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from lychd.api import Call, Context, Event, Reply, Table
from lychd_observer import queries, store
from lychd_observer.fields import NO, digest, text_of, tool_calls, tool_names
from lychd_observer.store import Observed, Role

UPDATES = "lychd"  # the thread of what concerns no conversation
_PROMPTS = ("system", "developer")
_CLIENTS = ("gateway", "talk")  # any other origin is an extension
_ENDINGS = {"promoted": "update", "restored": "update"} | dict.fromkeys(
    ("rejected", "denied", "rolled-back"), "rejection"
)
Message = Mapping[str, Any]


class Settings(Table):
    silence_minutes: Annotated[float, Field(gt=0)] = 30


def thread_of(call: Call) -> str:
    return store.whole(call.thread).strip() or "main"


def is_private(call: Call) -> bool:
    """A word that is not plainly "no" means yes."""
    return call.options.get("private", "").strip().lower() not in NO


def _unanswered(sent: Sequence[Message]) -> list[Message]:
    """The messages since the entity last spoke. Those before are history, sent again."""
    said = [one for one in sent if one.get("role") not in _PROMPTS]
    while said and said[-1].get("role") == "assistant":
        said.pop()  # the start of an answer, put in its mouth
    spoke = max((n for n, one in enumerate(said) if one.get("role") == "assistant"), default=-1)
    return said[spoke + 1 :]


def record_call(context: Context, call: Call, reply: Reply) -> None:
    if call.origin == "tracker" and call.options.get("kind") == "naming":
        return  # it quotes other threads, and would outlast their being forgotten
    key = (call.entity, thread_of(call))
    fresh = _unanswered(call.sent)
    earlier = [one for one in call.sent if one.get("role") not in _PROMPTS][: -len(fresh) or None]
    marks = [digest(len(earlier), earlier[-1:], call.options.get("run"))]
    for message in fresh:
        marks.append(digest(marks[-1], message))
    prompt = [one.get("content") for one in call.sent if one.get("role") in _PROMPTS]
    role = digest(call.options.get("role") or prompt)
    with context.writing() as db:
        where = "WHERE entity = ? AND thread = ?"
        row = db.execute(f"SELECT live FROM observer_threads {where}", key).fetchone()
        before = json.loads(row[0]) if row else {}
        if before.get("heard") in marks:
            fresh = fresh[marks.index(before["heard"]) :]
        has_shifted = before.get("role", role) != role
        seen = _Seen(call, key[1], context.entities)
        store.insert(db, map(store.as_row, seen.all(fresh, reply, has_shifted=has_shifted)))
        # The same messages again are a retry. But from a client that sends no history, and has
        # had its answer, they were said again.
        live = {"role": role, "heard": marks[-1] if earlier or reply.error else None}
        # An entity that only reflects is still idle.
        ended = call.time + reply.seconds if call.origin in _CLIENTS else None
        db.execute(
            "UPDATE observer_threads SET live = ?, "
            f"waiting_since = coalesce(?, waiting_since) {where}",
            (json.dumps(live), ended, *key),
        )


class _Seen:
    """The events of one call."""

    def __init__(self, call: Call, thread: str, entities: Sequence[str]) -> None:
        self._call, self._thread, self._entities, self._count = call, thread, entities, 0
        self._kind = call.options.get("kind", "").strip().lower()
        given = {name: call.options.get(name) for name in ("run", "perturbation")}
        self._shared = {"call": call.id} | {name: value for name, value in given.items() if value}

    def all(self, fresh: list[Message], reply: Reply, *, has_shifted: bool) -> Iterator[Observed]:
        if has_shifted:
            role = self._call.options.get("role")
            text = f"Its role is now {role}." if role else "The client changed its instructions."
            yield self._one("system", "role-shift", text)
        yield from map(self._heard, fresh)
        if (memory := self._call.notes.get("memory")) and memory.get("events"):
            yield self._one("system", "retrieval", str(memory.get("mode", "")), memory=memory)
        if reply.text or reply.tool_calls or not reply.error:
            yield self._answer(reply)
        for name, arguments in tool_calls(reply.tool_calls):
            yield self._one("system", "tool", f"{name}({arguments})", reply.seconds, tool=name)
        if reply.error:
            yield self._one("system", "error", reply.error, reply.seconds)

    def _heard(self, message: Message) -> Observed:
        call, text = self._call, text_of(message.get("content"))
        if message.get("role") != "user":
            return self._one("system", "tool", text, result_of=message.get("tool_call_id"))
        caller = "" if call.origin in _CLIENTS else call.origin
        speaker = str(message.get("name") or call.options.get("speaker") or caller).strip()
        is_bot = speaker in self._entities and speaker != call.entity
        usual = "perturbation" if "perturbation" in self._shared else "bot" if is_bot else "message"
        one = self._one("user", self._kind or usual, text)
        one.speaker = speaker
        return one

    def _answer(self, reply: Reply) -> Observed:
        said = self._kind if self._kind not in ("", "perturbation", "bot") else "message"
        kind = said if reply.text.strip() else "tool" if reply.tool_calls else "silence"
        notes = self._call.notes
        return self._one(
            "entity",
            kind,
            reply.text,
            reply.seconds,
            model=reply.model or None,
            seconds=round(reply.seconds, 3),
            origin=self._call.origin,
            scaffold=notes.get("scaffold", {}).get("level"),
            memory=notes.get("memory"),
            tools=tool_names(reply.tool_calls) or None,
            withheld=len(reply.withheld) or None,
        )

    def _one(self, role: Role, kind: str, text: str, later: float = 0, **data: Any) -> Observed:
        call = self._call
        self._count += 1
        return Observed(
            call.entity,
            self._thread,
            role,
            text,
            f"{call.id}-{self._count}",
            kind=kind,
            time=call.time + later,
            data=self._shared | {name: value for name, value in data.items() if value is not None},
            private=is_private(call),
        )


def record_silences(context: Context) -> None:
    """One for each thread that has gone quiet, and "idle" when an entity's last one has."""
    quiet = 60 * context.settings(Settings).silence_minutes
    due = "SELECT entity, thread, waiting_since FROM observer_threads WHERE waiting_since < ?"
    if not context.reading().execute(due, [time.time() - quiet]).fetchone():
        return
    with context.writing() as db:
        rows = db.execute(f"{due} ORDER BY waiting_since", [time.time() - quiet]).fetchall()
        for entity, thread, since in rows:
            db.execute(
                "UPDATE observer_threads SET waiting_since = NULL WHERE entity = ? AND thread = ?",
                (entity, thread),
            )
            places = {"silence": thread}
            others = "SELECT 1 FROM observer_threads WHERE +entity = ? AND waiting_since > 0"
            if not db.execute(others, [entity]).fetchone():
                places["idle"] = UPDATES
            for kind, place in places.items():
                one = Observed(entity, place, "system", "", kind=kind, time=since + quiet)
                store.record(context, [one])


def record_ending(context: Context, event: Event) -> None:
    """An update or a rejection, for each entity. Its id is the same if the event comes twice."""
    data = dict(event.data)
    if not (kind := _ENDINGS.get(str(data.get("state")))):
        return
    told = " ".join(str(data.pop(name, None) or "") for name in ("summary", "reason")).strip()
    text = f"The update in cycle {data.get('cycle')} was {data['state']}. {told}".strip()
    name = f"cycle-{data.get('cycle')}-{data['state']}"
    everyone = {*context.entities, *queries.entities(context)}
    with context.writing() as db:
        for entity in [event.entity] if event.entity else sorted(everyone):
            query = "SELECT 1 FROM observer_events WHERE entity = ? AND id = ?"
            if not db.execute(query, (entity, name)).fetchone():
                one = Observed(entity, UPDATES, "system", text, name, "", kind, time.time(), data)
                store.record(context, [one])
