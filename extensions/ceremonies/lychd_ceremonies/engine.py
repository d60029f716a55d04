"""Take a run from step to step. Whoever holds a ceremony's lock goes on where the record ends."""

import fcntl
import hashlib
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from lychd.api import Context, LychdError, progress
from lychd_ceremonies import runs
from lychd_ceremonies.catalog import Declared
from lychd_ceremonies.declaration import AFTER, BEFORE, read
from lychd_ceremonies.runs import Run, Words
from lychd_ceremonies.steps import Task, Waiting
from lychd_ceremonies.values import OF_A_CYCLE, holds

_held: ContextVar[tuple[str, ...]] = ContextVar("held", default=())


@contextmanager
def locked(context: Context, entity: str, ceremony: str, *, wait: bool) -> Iterator[bool]:
    """Whether it is held. The kernel lets go of it when its holder dies."""
    name = hashlib.sha256(ascii((entity, ceremony)).encode()).hexdigest()[:16]
    if name in _held.get():
        raise LychdError(f"The ceremony {ceremony} would run within itself.")
    context.reading()
    with (runs.folder(context) / f"{name}.lock").open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            is_held = False
        else:
            is_held = True
        token = _held.set((*_held.get(), name))
        try:
            yield is_held
        finally:
            _held.reset(token)


def new_run(declared: Declared, entity: str, event: str, key: str, cycle: Any = None) -> Run:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    blocking = declared.blocking and event in (BEFORE, AFTER)
    return Run(entity, declared.name, event, key, now, blocking, cycle)


def first_values(declared: Declared, run: Run, data: Mapping[str, Any]) -> dict[str, Any]:
    values = dict.fromkeys(OF_A_CYCLE) | declared.ceremony.values
    values |= {name: data[name] for name in values if name in data}
    given = {"entity": run.entity, "event": run.event, "key": run.key, "time": run.time}
    return values | given | {"run": run.id}


def occur(context: Context, declared: Declared, run: Run, data: Mapping[str, Any]) -> Run:
    """With the lock. An occurrence that has come before is not begun again."""
    if not (before := runs.find(context.reading(), run.id)):
        return _begin(context, declared, None, run, data)
    if before.event == BEFORE and run.blocking and (before.is_open or before.state == "failed"):
        # The update is still held up by this, and the Magus is trying again.
        words = runs.words_of(context, before)
        if not words or words.declaration != declared.text or not before.blocking:
            runs.withdraw(context, before.request)
            runs.discard_words(context, before)
            run = replace(run, attempt=before.attempt + 1, first_attempt=before.attempt + 1)
            return _begin(context, declared, before, run, data)
        if before.state == "failed":
            again = replace(before, state="running", reason="", attempt=before.attempt + 1)
            before = runs.save(context, before, again)
    return advance(context, before)


def _begin(
    context: Context, declared: Declared, before: Run | None, run: Run, data: Mapping[str, Any]
) -> Run:
    values = first_values(declared, run, data)
    if not holds(declared.ceremony.when, declared.ceremony.unless, values):
        skipped = replace(run, state="skipped", reason="Its conditions did not hold.")
        return runs.save(context, before, skipped)
    return advance(context, runs.save(context, before, run, Words(declared.text, values)))


def resume(context: Context, run: Run, *, wait: bool) -> Run:
    with locked(context, run.entity, run.ceremony, wait=wait) as is_held:
        run = runs.find(context.reading(), run.id) or run
        return advance(context, run) if is_held else run


def resume_all(context: Context, *, wait: bool = False) -> list[Run]:
    return [resume(context, run, wait=wait) for run in runs.unfinished(context.reading())]


def advance(context: Context, run: Run) -> Run:
    """With the lock: until it ends, or waits for the Magus."""
    with suppress(runs.Ended):
        while run.is_open:
            if run.state == "waiting" and runs.is_unanswered(context, run.request):
                if time.time() < run.deadline:
                    return run
                return fail(context, run, f"It timed out: nobody answered {run.request}.")
            run = _step(context, run)
    return runs.find(context.reading(), run.id) or run


def _step(context: Context, run: Run) -> Run:
    if not (words := runs.words_of(context, run)):
        return fail(context, run, runs.FORGOTTEN)
    where = "Its file"
    try:
        task = Task(context, run, read(words.declaration, run.ceremony), words.values)
        where = f"Step {task.name} ({task.step.does})"
        is_due = holds(task.step.when, task.step.unless, words.values)
        result = task.perform() if is_due else None
    except (Exception, SystemExit) as error:
        return fail(context, run, f"{where}: {said(error)}")
    if isinstance(result, Waiting):
        if run.blocking and run.event == AFTER:
            runs.withdraw(context, result.request)
            return fail(context, run, f"{where} needs the Magus, and {AFTER} cannot wait.")
        limit = (task.step.confirm and task.step.timeout) or task.ceremony.wait
        waiting = replace(run, state="waiting", request=result.request, permitted=result.permitted)
        return runs.save(context, run, replace(waiting, deadline=time.time() + limit))
    steps = [*run.steps, [task.name, task.step.does, "done" if is_due else "skipped"]]
    after = replace(run, state="running", steps=steps, request="", permitted=False)
    if len(steps) == len(task.ceremony.steps):
        after = replace(after, state="done")
    runs.save(context, run, after, replace(words, values=words.values | {task.name: result}))
    if after.state == "done":
        context.log("done", describe(after))
    return after


def fail(context: Context, run: Run, reason: str) -> Run:
    failed = replace(run, state="failed", reason=reason[:2000], request="", permitted=False)
    runs.save(context, run, failed)
    runs.withdraw(context, run.request)
    context.log("failed", describe(failed))
    if run.event == "schedule":  # any other is told to whoever set it off
        progress(f"Warning: {describe(failed)}")
    return failed


def said(error: BaseException) -> str:
    return error.message if isinstance(error, LychdError) else f"{type(error).__name__}: {error}"


def describe(run: Run) -> str:
    states = {"waiting": f"waits for request {run.request}", "failed": "failed"}
    states |= {"running": "is under way", "done": "is done"}
    state = states.get(run.state, f"was {run.state}")
    return f"The ceremony {run.ceremony} of {run.entity} {state}. {run.reason}".strip()
