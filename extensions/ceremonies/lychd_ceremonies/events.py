"""Ceremonies that an event or a request sets off."""

import uuid
from collections.abc import Mapping
from typing import Any

from lychd.api import Context, Event, LychdError, Refusal
from lychd_ceremonies import catalog, engine, runs
from lychd_ceremonies.catalog import Declared
from lychd_ceremonies.declaration import AFTER, BEFORE, read
from lychd_ceremonies.values import OF_A_CYCLE


def on_event(context: Context, event: Event) -> None:
    """Those that block come first: if the update stops, the others have their turn later."""
    try:
        found = catalog.load(context)
    except Exception as error:
        if event.name in (BEFORE, AFTER):
            raise Refusal(f"The ceremonies could not be read. {engine.said(error)}") from error
        raise
    if event.name == BEFORE and found.grave:
        raise Refusal(
            f"A ceremony that blocks updates may be out of action. {' '.join(found.grave)}",
            "Correct that, then `lychd approve` again.",
        )
    key = event.key or uuid.uuid4().hex
    due = [
        (declared, engine.new_run(declared, entity, event.name, key, event.data.get("cycle")))
        for declared in found.active
        if event.name in declared.ceremony.on
        for entity in declared.entities(context)
        if event.entity in (None, entity)
    ]
    objections = [_objection(context, *one, event.data) for one in due if one[1].blocking]
    objection = " ".join(filter(None, objections))
    try:
        _give_up(context, event)
    finally:  # no other fault may take the place of a refusal
        if objection:
            hint = "Answer its request or remove the cause, then `lychd approve` again."
            raise Refusal(objection, hint if event.name == BEFORE else "See `lychd ceremony log`.")
    warnings = [_objection(context, *one, event.data) for one in due if not one[1].blocking]
    found.name_problems(*filter(None, warnings))


def _occur(
    context: Context, declared: Declared, run: runs.Run, data: Mapping[str, Any]
) -> runs.Run:
    with engine.locked(context, run.entity, run.ceremony, wait=True):
        return engine.occur(context, declared, run, data)


def _objection(context: Context, declared: Declared, run: runs.Run, data: Mapping[str, Any]) -> str:
    try:
        run = _occur(context, declared, run, data)
    except Exception as error:  # it must neither let an update through, nor stop the others
        return f"The ceremony {run.ceremony} of {run.entity} could not run. {engine.said(error)}"
    return "" if run.state in ("done", "skipped") else engine.describe(run)


def _give_up(context: Context, event: Event) -> None:
    """Nobody should be asked about an update that is over, or that a newer one has replaced."""
    for run in runs.unfinished(context.reading()) if event.name in (BEFORE, "cycle-ended") else []:
        is_same = run.cycle == event.data.get("cycle")
        if run.blocking and is_same == (event.name == "cycle-ended"):
            with engine.locked(context, run.entity, run.ceremony, wait=True):
                if (now := runs.find(context.reading(), run.id)) and now.is_open:
                    engine.fail(context, now, "Its cycle ended first.")


def requested(
    context: Context, name: str, values: Mapping[str, Any], declaration: str | None = None
) -> Declared:
    found = catalog.load(context)
    if declaration is None or name in found.ceremonies:
        declared = found.get(name)
    else:
        declared = Declared(name, name, declaration, read(declaration, f"The ceremony {name}"))
    if unknown := {*values} - {*OF_A_CYCLE, *declared.ceremony.values}:
        raise LychdError(f"The ceremony {name} has no `{min(unknown)}` under its `values`.")
    return declared


def on_request(
    context: Context,
    entity: str,
    ceremony: str,
    key: str = "",
    values: Mapping[str, Any] | None = None,
    declaration: str | None = None,
) -> dict[str, Any]:
    """The run's record. With the same `key` again, it goes on if it can, and begins nothing.

    `declaration` is the caller's own TOML, for where the home has no ceremony of that name.
    """
    declared = requested(context, ceremony, values or {}, declaration)
    if entity not in (declared.ceremony.entities or [entity]):
        raise LychdError(f"The ceremony {ceremony} is not for {entity}.")
    run = engine.new_run(declared, entity, "request", key or uuid.uuid4().hex)
    return runs.document(context, _occur(context, declared, run, values or {}))
