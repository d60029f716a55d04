"""`lychd memory`."""

from pathlib import Path
from typing import Annotated

import typer

import lychd_observer as observer
from lychd.api import Context, Entity, Json, open_context, progress, report
from lychd_memory import overview, postgres, traces
from lychd_memory.settings import NAME
from lychd_tracker.extra import require

app = typer.Typer()
memory = typer.Typer(help="What an entity remembers.", no_args_is_help=True)
app.add_typer(memory, name="memory")


@memory.command()
def recall(
    query: Annotated[str | None, typer.Argument(help="One question.", show_default=False)] = None,
    queries: Annotated[
        Path | None, typer.Option(metavar="FILE", help='Lines of {"query": ...}.')
    ] = None,
    budget_words: Annotated[int, typer.Option(min=0, help="For each, with speakers' names.")] = 200,
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Find the events that bear on a question, in all threads that are not private."""
    if (query is None) == (queries is None):
        raise typer.BadParameter("Give either one question or --queries FILE.")
    asked = observer.texts_under("query", queries) if queries else [query or ""]
    context, name = _ready(entity)
    from lychd_memory import search

    results, lines = [], []
    for text in asked:
        found = search.recall(context, name, text, budget_words)
        results.append({"events": [one.id for one in found]})
        said = [f"  {one.id}  {traces.who(one)}: {' '.join(one.text.split())}" for one in found]
        lines += [text, *(said or ["  Nothing."])]
    report({"results": results}, lines)


@memory.command()
def show(entity: Entity = None, json: Json = False) -> None:
    """The size of each layer, and all of the top store."""
    context, name = _ready(entity)
    report(found := overview.layers(context, name), overview.lines(found))


@memory.command()
def why(
    thread: Annotated[str, typer.Option(metavar="NAME")] = "main",
    entity: Entity = None,
    json: Json = False,
) -> None:
    """The mode of a thread's last calls, the reason for it, and what it brought."""
    context = open_context(NAME)
    end = observer.latest(context, observer.which_entity(context, entity), thread, 100)
    calls = [
        {"answer": one.id} | notes
        for one in end
        if one.role == "entity" and isinstance(notes := one.data.get(NAME), dict)
    ][-20:]
    lines = [
        f"{one.get('mode')}, because {one.get('why')}: {one.get('words')} words of episodes, "
        f"{one.get('top')} of the top store"
        for one in calls
    ]
    report({"calls": calls}, lines or [f"No call in the thread {thread} has used memory."])


def _ready(entity: str | None) -> tuple[Context, str]:
    require()
    context = open_context(NAME)
    name = observer.which_entity(context, entity)
    if entity and name not in (known := sorted({*context.entities, *observer.entities(context)})):
        progress(f"Nothing is recorded of {name}. There are: {', '.join(known) or 'none'}.")
    traces.catch_up(context, name, progress)
    while postgres.advance(context, name):
        pass
    return context, name
