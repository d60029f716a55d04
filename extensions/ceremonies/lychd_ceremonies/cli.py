"""`lychd ceremony`."""

import time
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from lychd.api import Entity, Json, LychdError, open_context, report
from lychd_ceremonies import catalog, dry_run, engine, events, runs, schedules
from lychd_ceremonies.values import as_text

app = typer.Typer()
group = typer.Typer(help="The entity's routines, bound to events and schedules.")
app.add_typer(group, name="ceremony")

_EXITS = {"failed": 1, "waiting": 3}


@group.command("list")
def list_ceremonies(json: Json = False) -> None:
    """Each ceremony and what sets it off. Exit 1 if a file is wrong."""
    context = open_context("ceremonies")
    found = catalog.load(context)
    rows, lines = [], []
    for one in found.ceremonies.values():
        is_timed = one.active and one.ceremony.schedule
        moment = next(schedules.times(one, time.time()), None) if is_timed else None
        upcoming = schedules.as_key(moment) if moment else None
        rows.append(
            {"name": one.name, "source": one.source, "description": one.ceremony.description}
            | {"active": one.active, "blocking": one.blocking, "next": upcoming}
            | {"triggers": one.triggers, "entities": one.entities(context)}
        )
        said = [*one.triggers] if one.active else ["only on request"]
        said += [f"next {upcoming}"] * bool(upcoming) + ["blocks"] * one.blocking
        lines.append(f"{one.name}: {', '.join(said)} [{one.source}] {one.ceremony.description}")
    lines += [f"Error: {problem}" for problem in found.problems.values()]
    if not (enabled := "ceremonies" in context.enabled):
        lines.append('None runs by itself until "ceremonies" is in `enable` under [entity].')
    report({"ceremonies": rows, "problems": found.problems, "enabled": enabled}, lines)
    raise typer.Exit(1 if found.problems else 0)


@group.command()
def run(
    name: Annotated[str, typer.Argument(metavar="CEREMONY")],
    given: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=TEXT", help="One of its values.")
    ] = None,
    key: Annotated[str, typer.Option(help="With the same key, it runs only once.")] = "",
    dry: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Run one now. Exit 1 if it fails, and 3 if it waits for consent."""
    if not all("=" in pair for pair in given or []):
        raise typer.BadParameter("--set takes NAME=TEXT")
    values = dict(pair.split("=", 1) for pair in given or [])
    context = open_context("ceremonies")
    entity = context.entity(entity)
    if dry:
        plan = dry_run.plan(events.requested(context, name, values), entity, values)
        lines = [] if plan["runs"] else ["Its conditions do not hold. --set gives it values."]
        for step in plan["steps"]:
            lines.append("Step {name} ({kind}) {would}:".format_map(step))
            lines += [*_indented(step["what"]), *_indented(step["with"] or None)]
        report(plan, lines)
        return
    record = events.on_request(context, entity, name, key, values)
    report(record, _told(record))
    raise typer.Exit(_EXITS.get(record["state"], 0))


@group.command()
def resume(json: Json = False) -> None:
    """Go on with the runs that were interrupted or have been answered, as `lychd serve` does."""
    context = open_context("ceremonies")
    resumed = engine.resume_all(context, wait=True)
    lines = [*map(engine.describe, resumed)] or ["No run is unfinished."]
    report({"runs": [runs.document(context, one) for one in resumed]}, lines)


@group.command()
def log(
    name: Annotated[str | None, typer.Argument(metavar="[CEREMONY]")] = None,
    last: Annotated[int, typer.Option(min=1, max=10**9, help="How many.")] = 50,
    entity: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one's.")] = None,
    json: Json = False,
) -> None:
    """The record of the last runs, oldest first."""
    context = open_context("ceremonies")
    condition = "entity = coalesce(?, entity) AND ceremony = coalesce(?, ceremony)"
    values = (entity, name and name.lower(), last)
    found = runs.select(context.reading(), f"{condition} ORDER BY number DESC LIMIT ?", *values)
    records = [runs.document(context, one) for one in reversed(found)]
    report({"runs": records}, [*map(_line, records)] or ["No runs yet."])


@group.command()
def show(which: Annotated[str, typer.Argument(metavar="RUN")], json: Json = False) -> None:
    """One run, with the result of each step."""
    context = open_context("ceremonies")
    if not (found := runs.find(context.reading(), which)):
        raise LychdError(f"There is no run {which}.", "`lychd ceremony log` lists them.")
    report(record := runs.document(context, found), _told(record))


def _line(record: dict[str, Any]) -> str:
    said = "{time} {id} {ceremony} of {entity} ({event}): {state}. {reason}"
    return said.format_map(record).strip()


def _told(record: dict[str, Any]) -> Iterator[str]:
    yield _line(record)
    for step in record["steps"]:
        yield "Step {name} ({kind}): {outcome}".format_map(step)
        yield from _indented(step["result"])
    if request := record["request"]:
        yield f"It waits for consent: see `lychd show {request}`."


def _indented(value: object) -> list[str]:
    return [f"    {line}".rstrip() for line in as_text(value).splitlines()]
