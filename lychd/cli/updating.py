"""Commands that run a cycle, or decide about one."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from lychd.cli import requests
from lychd.cli.common import Json, open_vessel, report
from lychd.cli.concluding import conclude
from lychd.cli.requests import CycleOrRequest
from lychd_base.errors import LychdError

if TYPE_CHECKING:
    from lychd.records import Data
    from lychd.vessel import Vessel

app = typer.Typer()


@app.command()
def evolve(
    to: Annotated[
        str | None,
        typer.Option(
            metavar="REV", help="A tag, branch or commit; `current` for local changes only."
        ),
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Try again what failed before.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what is new, and what would conflict.")
    ] = False,
    json: Json = False,
) -> None:
    """Prepare and verify an update.

    Rebases local changes onto upstream, and tries the result in the Tomb.
    """
    from lychd.cycle import evolve

    if dry_run:
        return _foresee(open_vessel(), to, retry=retry)
    return conclude(vessel := open_vessel(), evolve(vessel, to, retry=retry))


def _foresee(vessel: "Vessel", to: str | None, *, retry: bool) -> None:
    from lychd.cli import views
    from lychd.dry_run import foresee

    cycle, earlier = foresee(vessel, to)
    if not cycle:
        outcome, lines = "up-to-date", views.notice(vessel, "up-to-date", None)
    else:
        outcome, lines = "dry-run", [f"An update would take: {cycle.summary}"]
        lines += [*views.review(cycle)][1:]
        if any(change.conflicts for repo in cycle.repositories.values() for change in repo.changes):
            lines.append("The Smith would try to resolve those conflicts.")
        if earlier and not retry:
            lines.append(f"Cycle {earlier.id} tried this, so it needs `--retry`.")
        lines.append("Nothing was built, tested or changed. `lychd evolve` goes ahead.")
    report({"outcome": outcome, "cycle": None, "record": cycle and cycle.model_dump()}, lines)


@app.command()
def approve(
    which: CycleOrRequest = None,
    digest: Annotated[
        str | None, typer.Option(help="Only if the candidate has this digest, as `show` gave it.")
    ] = None,
    json: Json = False,
) -> None:
    """Switch to the waiting candidate, or grant a request."""
    if requests.is_one(which):
        return requests.answer(which, approved=True)
    from lychd.cycle import approve

    vessel, number = open_vessel(), requests.cycle(which)
    if digest is not None:
        cycle = vessel.journal.cycle(number) if number else vessel.journal.unsettled()
        if not cycle or cycle.digest != digest:
            raise LychdError(
                f"No candidate with the digest {digest} is waiting.",
                "Nothing was changed. `lychd show` has the one that does.",
            )
        number = cycle.id
    return conclude(vessel, approve(vessel, number))


@app.command()
def deny(
    which: CycleOrRequest = None,
    reason: Annotated[str, typer.Option(help="Kept in the record.")] = "",
    json: Json = False,
) -> None:
    """Refuse the waiting candidate or a request. Also gives up a `resolve`."""
    if requests.is_one(which):
        return requests.answer(which, approved=False, reason=reason)
    from lychd.cycle import deny

    return conclude(vessel := open_vessel(), deny(vessel, requests.cycle(which), reason))


@app.command()
def rollback(
    generation: Annotated[
        int | None, typer.Argument(min=1, help="Default: the one before.")
    ] = None,
    displace: Annotated[
        bool, typer.Option("--displace", help="If need be, set aside the writes since a migration.")
    ] = False,
    keep_data: Annotated[
        bool, typer.Option("--keep-data", help="Take only the code back, whatever the schema.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    json: Json = False,
) -> None:
    """Go back to an earlier generation. Local work stays recoverable."""
    from lychd.rollback import rollback

    if displace and keep_data:
        raise typer.BadParameter("give --displace or --keep-data, not both")
    vessel = open_vessel()
    if dry_run:
        from lychd.rollback_preview import preview

        found = preview(vessel, generation)
        return report(asdict(found), [f"Back to generation {found.generation}:", *found.lines])
    data: Data = "displace" if displace else "keep" if keep_data else "careful"
    return conclude(vessel, rollback(vessel, generation, data))
