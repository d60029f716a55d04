"""`lychd observe`."""

import codecs
import sys
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from lychd.api import Context, Entity, Json, LychdError, open_context, report
from lychd_observer import queries, store
from lychd_observer.exporting import as_line, write_new
from lychd_observer.importing import import_file
from lychd_observer.live import Settings
from lychd_observer.rows import Reading
from lychd_observer.times import Order

app = typer.Typer()
observe = typer.Typer(help="What an entity has said and done.", no_args_is_help=True)
app.add_typer(observe, name="observe")

Thread = Annotated[str | None, typer.Option(metavar="NAME", help="Only this thread.")]


@observe.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="JSON Lines, an OpenAI-style log, or CSV.")],
    entity: Annotated[
        str | None, typer.Option(metavar="NAME", help="If the file has none.")
    ] = None,
    thread: Annotated[
        str | None, typer.Option(metavar="NAME", help="If the file has none.")
    ] = None,
    private: Annotated[bool, typer.Option("--private", help="Make its threads private.")] = False,
    dates: Annotated[Order | None, typer.Option(help="How to read 01/02/2024.")] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Of times that name none.")] = "UTC",
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Such as cp1252.")] = "utf-8-sig",
    json: Json = False,
) -> None:
    """Add the events of a file: all of them or none. Those already here are passed over."""
    try:
        how = Reading(
            entity, thread, private, dates, ZoneInfo(timezone), codecs.lookup(encoding).name
        )
    except (LookupError, ValueError, OSError) as error:
        raise typer.BadParameter(str(error).strip("'")) from None
    added, rows = import_file(open_context(store.NAME), file, how)
    report(
        {"added": added, "known": rows - added},
        [f"Added {added:,} of the {rows:,} events in {file}." if rows else f"{file} has no events."]
        + (["The others were here already."] if added < rows else []),
    )


@observe.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="A new file. Default: stdout.")] = None,
    entity: Entity = None,
    thread: Thread = None,
    json: Json = False,
) -> None:
    """Write events as JSON Lines: every entity's and thread's, unless one is named."""
    context = open_context(store.NAME)
    if entity or thread is not None:
        entity = _known(context, entity, thread)[0]["entity"]
    names = [entity] if entity else queries.entities(context)
    lines = (as_line(one) for name in names for one in queries.events(context, name, thread=thread))
    if file:
        count = write_new(file, lines)
        report({"file": str(file), "exported": count}, [f"Wrote {count:,} events to {file}."])
    elif json:
        sys.stdout.write('{"events": [\n')
        sys.stdout.writelines(f"{',' if n else ' '}{line}" for n, line in enumerate(lines))
        sys.stdout.write("]}\n")
    else:
        sys.stdout.writelines(lines)


@observe.command()
def threads(entity: Entity = None, json: Json = False) -> None:
    """List the threads, with how many events each has."""
    context = open_context(store.NAME)
    found = [
        one
        for name in ([entity] if entity else queries.entities(context))
        for one in queries.threads(context, name)
    ]
    lines = [
        f"{one['entity']}  {one['thread']}  {one['events']:,}{'  private' * one['private']}"
        for one in found
    ]
    report({"threads": found}, lines or ["Nothing has been recorded."])


@observe.command()
def forget(entity: Entity = None, thread: Thread = None, json: Json = False) -> None:
    """Erase a thread or, with --entity alone, all of that entity's, from every extension."""
    if entity is None and thread is None:
        raise typer.BadParameter("Name what to forget, with --thread or --entity.")
    context = open_context(store.NAME)
    found = _known(context, entity, thread)
    context.forget(name := found[0]["entity"], thread)
    count = sum(one["events"] for one in found)
    report(
        {"entity": name, "thread": thread, "forgotten": count},
        [
            f"Forgot {count:,} events of {name}, and all that was made from them.",
            "Exports and older Save Points still hold them; restoring one forgets them again.",
        ],
    )


@observe.command("baseline")
def baseline_(entity: Entity = None, json: Json = False) -> None:
    """Report normal movement, phase shifts, returns, and early label candidates."""
    from lychd_observer import baseline, baseline_text, replies

    context = open_context(store.NAME)
    name = queries.which_entity(context, entity)
    pause = 60 * context.settings(Settings).silence_minutes
    said = replies.latest(context, name, pause)
    found = {"entity": name, "events": queries.kinds(context, name), "replies": len(said)}
    report(found := found | baseline.baseline(said), baseline_text.lines(found))


def _known(context: Context, entity: str | None, thread: str | None) -> list[dict[str, Any]]:
    name = queries.which_entity(context, entity)
    if not (found := queries.threads(context, name, thread)):
        what = "events" if thread is None else f"thread {thread!r}"
        raise LychdError(f"{name} has no {what}.", "`lychd observe threads` lists what there is.")
    return found
