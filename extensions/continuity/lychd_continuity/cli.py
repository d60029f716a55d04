"""`lychd ablate`."""

from collections.abc import Collection
from typing import Annotated, Any

import typer

from lychd.api import Entity, Json, LychdError, open_context, progress, report

app = typer.Typer()


def _several(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def _chosen(given: list[str] | None, known: Collection[str], option: str) -> list[str]:
    """An option may be repeated, or list its values with commas."""
    parts = (part for one in given or () for part in one.lower().replace("_", " ").split(","))
    found = ["-".join(part.split()) for part in parts if part.strip()]
    if wrong := [one for one in found if one not in known]:
        choices = "0 to " + [*known][-1] if option == "--top" else ", ".join(known)
        raise typer.BadParameter(f"{wrong[0][:40]!r} is not one of {choices}.", param_hint=option)
    return found


@app.command()
def ablate(
    support: Annotated[
        list[str] | None, _several("LEVELS", "Of the scaffold. Default: full,minimal,none.")
    ] = None,
    retrieval: Annotated[
        list[str] | None, _several("MODES", "Each is also run without retrieval. Default: auto.")
    ] = None,
    top: Annotated[
        list[str] | None, _several("WORDS", "Sizes of the top store. Default: 0,10,40.")
    ] = None,
    family: Annotated[
        list[str] | None, _several("FAMILIES", "Of perturbations. Default: all four.")
    ] = None,
    runs: Annotated[int, typer.Option(min=1, max=1000, help="Of each family and condition.")] = 3,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Of the first run.")] = 0,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard the earlier runs.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Only report all runs so far.")] = False,
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Perturb a copy of the entity with less and less support, and see whether it returns."""
    import lychd_memory as memory
    from lychd_continuity import ablation, battery, page, plan, summary
    from lychd_continuity.results import Results

    if fresh and show:
        raise typer.BadParameter("Give --fresh or --show, not both.")
    levels = _chosen(support, plan.LEVELS, "--support")
    modes = _chosen(retrieval, ["auto", *memory.MODES], "--retrieval")
    sizes = [*map(int, _chosen(top, [*map(str, range(memory.TOP_LIMIT + 1))], "--top"))]
    families = _chosen(family, battery.FAMILIES, "--family")
    context = open_context("continuity")
    name = context.entity(entity)
    if name not in context.entities and context.entities != ["default"]:
        raise LychdError(
            f"There is no entity {name}.", f"There are: {', '.join(context.entities)}."
        )
    if show:
        done = Results(context, name).read()
    else:
        conditions = plan.conditions(context, levels, modes, sizes)
        wanted = plan.runs(conditions, families, range(seed, seed + runs))
        done = ablation.ablate(context, name, wanted, progress, is_fresh=fresh)
    report(found := summary.document(name, done), page.lines(found))
