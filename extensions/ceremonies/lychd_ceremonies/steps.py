"""The four kinds of step. Each gives its result, or what it waits for, or raises."""

import json
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from lychd.api import Context, Effect, LychdError
from lychd_ceremonies.declaration import Ceremony, Step
from lychd_ceremonies.runs import Run
from lychd_ceremonies.values import fill, fill_all

MOST_REASON = 1000  # characters, as the scaffold has it


@dataclass(frozen=True)
class Waiting:
    request: str
    permitted: bool = True


@dataclass(frozen=True)
class Task:
    """The next step of a run."""

    context: Context
    run: Run
    ceremony: Ceremony
    values: Mapping[str, Any]

    @property
    def step(self) -> Step:
        return self.ceremony.steps[len(self.run.steps)]

    @property
    def name(self) -> str:
        return self.ceremony.name_of(len(self.run.steps))

    @property
    def key(self) -> str:
        """The same after a kill, and another once the step has failed."""
        return f"{self.run.id}/{self.name}/{self.run.attempt}"

    @property
    def thread(self) -> str:
        return f"ceremony-{self.run.ceremony}"

    def fill(self, template: str) -> str:
        return fill(template, self.values)

    def perform(self) -> Any:
        run, step = self.run, self.step
        if not run.permitted:
            details = {"ceremony": run.ceremony, "step": self.name}
            details |= {"block": self.fill(step.write).lower(), "action": step.call}
            name = f"{run.ceremony}.{step.does}"
            verdict = self.context.permit(Effect("ceremony", run.entity, name, details))
            if verdict.decision == "ask":
                return Waiting(verdict.request, permitted=False)
            if verdict.decision != "allow":
                raise LychdError(f"A ward denied it. {verdict.reason}".strip())
        return {"ask": _ask, "write": _write, "confirm": _confirm, "call": _call}[step.does](self)

    def in_time(self, work: Callable[[float], Any]) -> Any:
        """Python cannot stop work that is late: it goes on, and its result is dropped."""
        limit = self.step.timeout or self.ceremony.timeout
        outcome: Future[Any] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(work(limit))
            except (Exception, SystemExit) as error:
                outcome.set_exception(error)

        worker = threading.Thread(target=copy_context().run, args=[attempt], daemon=True)
        worker.start()
        worker.join(limit)
        if not outcome.done():
            raise LychdError(f"It timed out after {limit:g} s.")
        return outcome.result()


def _ask(task: Task) -> str:
    step = task.step
    reply = task.in_time(
        lambda limit: task.context.chat(
            task.run.entity,
            [{"role": "user", "content": task.fill(step.ask)}],
            thread=task.thread,
            options={"kind": step.kind},
            timeout=limit + 1,
            max_tokens=step.max_tokens,
        )
    )
    text: str = reply.text.strip()
    if any(effect.kind == "text" for effect, _ in reply.withheld):
        raise LychdError("A ward withheld the entity's answer.")
    if reply.error or not text:
        raise LychdError(reply.error or "The entity gave no answer.")
    if task.fill(step.expect).casefold() not in text.casefold():
        raise LychdError(f"The entity's answer does not have {step.expect!r} in it.")
    return text


def _write(task: Task) -> Any:
    step = task.step
    done = task.context.act(
        "scaffold.write",
        task.run.entity,
        block=task.fill(step.write),
        text=task.fill(step.text),
        reason=task.fill(step.reason)[:MOST_REASON] or f"Run {task.run.id}.",
        author=f"ceremony {task.run.ceremony}",
        append=step.append,
        consent=step.consent,
        thread=task.thread,
        from_any_thread="memory" in task.context.enabled,
        key=task.key,
    )
    return Waiting(done["request"]) if done["outcome"] == "waiting" else done["outcome"]


def _confirm(task: Task) -> Any:
    question = f"{task.run.ceremony}, for {task.run.entity}: {task.fill(task.step.confirm)}"
    detail = task.fill(task.step.detail)
    request = task.context.ask(task.key, task.run.entity, question, detail, task.thread)
    if request.state == "waiting":
        return Waiting(request.id)
    if request.state == "denied":
        raise LychdError(f"The Magus denied {request.id}. {request.reason}".strip())
    return "approved"


def _call(task: Task) -> Any:
    arguments = fill_all(task.step.arguments, task.values)
    result = task.in_time(lambda _: task.context.act(task.step.call, task.run.entity, **arguments))
    return json.loads(json.dumps(result, default=str))
