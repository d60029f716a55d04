"""`lychd tracker`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import lychd_observer as observer
from lychd.api import Context, Entity, Json, LychdError, open_context, progress, report
from lychd_tracker import baseline, extra, labels, state, store

app = typer.Typer()
tracker = typer.Typer(help="An entity's recurring modes.", no_args_is_help=True)
app.add_typer(tracker, name="tracker")

_LISTED = 30


def _open(name: str | None, *, is_heavy: bool = True) -> tuple[Context, str]:
    if is_heavy:
        extra.require()
    context = open_context(store.NAME)
    entity = observer.which_entity(context, name)
    if name and name not in (known := {*context.entities, *observer.entities(context)}) and known:
        raise LychdError(f"There is no entity {name}.", f"There are: {', '.join(sorted(known))}.")
    return context, entity


@tracker.command()
def run(
    entity: Entity = None,
    review: Annotated[bool, typer.Option("--review", help="Review the clusters now.")] = False,
    seed: Annotated[int, typer.Option(help="Of a review's random choices.")] = 0,
    json: Json = False,
) -> None:
    """Assign the new windows, and show the clusters, marks and returns."""
    context, entity = _open(entity)
    from lychd_tracker import naming, tracking
    from lychd_tracker.survey import Survey

    tracking.update(context, entity, progress, seed=seed, is_review=review)
    has_labels = labels.raised(context.reading(), entity)
    survey = naming.surveyed(context, entity)[0] if has_labels else Survey(context, entity)
    report(found := survey.document(), _summary(found))


def _summary(found: dict[str, Any]) -> Iterator[str]:
    count, clusters = len(found["windows"]), found["clusters"]
    if not clusters:
        yield f"{found['entity']} has {count:,} windows, and no clusters yet."
        yield "`lychd observe import FILE` adds chat logs."
        return
    yield f"{found['entity']}: {count:,} windows, {len(clusters)} clusters, by {found['basis']}."
    yield f"\n{'id':4}{'windows':>8}{'stays':>7}{'topic':>7}  label or traits"
    for one in sorted(clusters, key=lambda one: -one["windows"])[:_LISTED]:
        topic = "?" if one["topic"] is None else f"{one['topic']:.0%}"
        said = one["label"]["text"] if one["label"]["level"] else one["traits"]
        yield f"{one['id']:4}{one['windows']:8,}{one['stays']:7,}{topic:>7}  {said}".rstrip()
    if len(clusters) > _LISTED:
        yield f"and {len(clusters) - _LISTED} smaller ones, which --json lists."
    kinds = Counter(one["kind"] for one in found["marks"])
    yield f"\nMarks: {', '.join(f'{kind} {n:,}' for kind, n in kinds.most_common()) or 'none'}."
    if (rates := found["returnability"]["all"])["left"]:
        low, high = rates["interval"]
        yield (
            f"Returns: {rates['returned']} of {rates['left']} departures, {rates['rate']:.0%} "
            f"({low:.0%} to {high:.0%}); shuffled, {rates['shuffled']:.0%}. On its own "
            f"{rates['own']}, reconstructed {rates['reconstructed']}, unknown {rates['unknown']}."
        )
    else:
        yield "Returns: no perturbation has moved it out of a cluster."
    if not found["baseline"]:
        yield "Fallback is not measured until `lychd tracker baseline` has run."


@tracker.command("labels")
def labels_(entity: Entity = None, json: Json = False) -> None:
    """Show each cluster's label, and the evidence that the next level lacks."""
    context, entity = _open(entity)
    from lychd_tracker import naming, tracking

    tracking.update(context, entity, progress)
    found, lines = [*naming.standing(context, entity).values()], []
    for one in found:
        label = one["label"]
        lines.append(
            f"{one['id']}  level {label['level']}  {label['text']}. {label['why']}".strip()
        )
        lines += [f"     {text}" for text in one["probed"]]
        lines += [f"     lacks: {text}" for text in one["missing"]]
        if one["supported"] > label["level"]:
            lines.append(f"     It may rise: `lychd tracker name {one['id']}`.")
    report({"entity": entity, "clusters": found}, lines or [f"{entity} has no clusters yet."])


@tracker.command()
def name(
    cluster: Annotated[str, typer.Argument(help="Its id, such as A.")],
    words: Annotated[str, typer.Argument(help="The label.", show_default=False)] = "",
    ask_model: Annotated[bool, typer.Option("--ask-model", help="Let the model word it.")] = False,
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Propose to raise a label by one level. `lychd approve` then gives it."""
    if words and ask_model:
        raise typer.BadParameter("Give the words or --ask-model, not both.")
    context, entity = _open(entity)
    from lychd_tracker import naming

    found = naming.propose(context, entity, cluster, words, by="model" if ask_model else "magus")
    said = f"Cluster {found['cluster']} may rise to level {found['level']}: {found['text']}"
    report(found, [said, f"`lychd approve {found['request']}` gives it that label."])


@tracker.command("baseline")
def baseline_(entity: Entity = None, json: Json = False) -> None:
    """Ask the entity's model with no scaffold, so that fallback to that manner can be seen."""
    count = baseline.measure(*_open(entity, is_heavy=False), progress)
    report({"replies": count}, [f"Recorded {count} replies. `lychd tracker run` uses them."])


@tracker.command("state")
def state_(
    thread: Annotated[str, typer.Option(metavar="NAME", help="Which thread.")] = "main",
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Show where a thread stood when it was last tracked."""
    found = state.state(*_open(entity, is_heavy=False), thread)
    pressed = f", perturbed out of {found['home'] or 'no cluster'}" * found["perturbed"]
    report(found, [f"Cluster {found['cluster'] or 'none'}: {found['status']}{pressed}."])


@tracker.command("report")
def report_(
    file: Annotated[Path, typer.Argument(help="The page to write.")] = Path("tracker.html"),
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Write one HTML page: the map, the timeline, transitions, returns and examples."""
    context, entity = _open(entity)
    from lychd_tracker import page, tracking

    tracking.update(context, entity, progress)
    page.write(context, entity, file)
    report(
        {"file": str(file.absolute())}, [f"Wrote {file}. It quotes threads that are not private."]
    )
