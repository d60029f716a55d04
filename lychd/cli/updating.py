"""Commands that run a cycle, or decide about one."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from lychd.cli import requests
from lychd.cli.common import CycleId, Json, invocation, open_vessel, report, say
from lychd.cli.requests import CycleOrRequest
from lychd_base.errors import LychdError

if TYPE_CHECKING:
    from lychd.cycle import Outcome
    from lychd.records import Data
    from lychd.vessel import Vessel

app = typer.Typer()
EXIT = {"awaiting-consent": 3, "rejected": 4, "skipped": 4, "stale": 4, "rolled-back": 5}


def _conclude(vessel: "Vessel", outcome: "Outcome") -> None:
    from lychd.cli import views

    cycle = outcome.cycle
    document = {
        "outcome": outcome.name,
        "cycle": cycle and cycle.id,
        "digest": cycle and cycle.digest,
        "generation": vessel.home.active().number,
        "notice": "\n".join(notice := views.notice(vessel, outcome.name, cycle)),
        "record": cycle and cycle.model_dump(),
    }
    reviewed = cycle and outcome.name in ("awaiting-consent", "rejected")
    report(document, [*(views.review(cycle) if cycle and reviewed else []), *notice])
    can_ask = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and not invocation.json
    if cycle and outcome.name == "awaiting-consent" and can_ask:
        _ask(vessel, outcome)
    raise typer.Exit(EXIT.get(outcome.name, 0))


def _ask(vessel: "Vessel", waiting: "Outcome") -> None:
    from lychd.cli import views
    from lychd.cycle import approve, deny

    assert waiting.cycle
    while True:
        try:
            answer = input("Type approve, deny or diff; or press Enter to decide later: ").strip()
        except EOFError:
            return
        if answer == "diff":
            say(views.diff(vessel.home, waiting.cycle))
        elif answer in ("approve", "deny"):
            _conclude(vessel, (approve if answer == "approve" else deny)(vessel, waiting.cycle.id))
        elif not answer:
            return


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

    Rebases local changes onto upstream, and tries the result in the Tomb (the sandbox).
    """
    from lychd.cycle import evolve

    if dry_run:
        return _foresee(open_vessel(), to, retry=retry)
    return _conclude(vessel := open_vessel(), evolve(vessel, to, retry=retry))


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
    """Consent to the waiting candidate, and switch to it; or to a request, such as r7."""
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
    return _conclude(vessel, approve(vessel, number))


@app.command()
def deny(
    which: CycleOrRequest = None,
    reason: Annotated[str, typer.Option(help="Kept in the record.")] = "",
    json: Json = False,
) -> None:
    """Refuse the waiting candidate or a request, or give up a `resolve`."""
    if requests.is_one(which):
        return requests.answer(which, approved=False, reason=reason)
    from lychd.cycle import deny

    return _conclude(vessel := open_vessel(), deny(vessel, requests.cycle(which), reason))


@app.command()
def resolve(cycle: CycleId = None, json: Json = False) -> None:
    """Fix a failed candidate by hand.

    The first call checks it out. Edit the files, and call again to verify the fix.
    """
    from lychd.resolve import Handed, resolve

    result = resolve(vessel := open_vessel(), cycle)
    if not isinstance(result, Handed):
        return _conclude(vessel, result)
    lines = [f"Cycle {result.cycle.id}: {result.cycle.reason}"]
    if result.conflicts:
        lines += ["Edit the marked lines in:", *(f"  {path}" for path in result.conflicts)]
    else:
        lines += ["Make your fix in:", *(f"  {path}" for path in result.folders.values())]
    lines.append("Then run `lychd resolve` again. `lychd deny` gives up.")
    document = {"outcome": "resolving", "cycle": result.cycle.id, "folders": result.folders}
    return report(document | {"conflicts": result.conflicts}, lines)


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
    return _conclude(vessel, rollback(vessel, generation, data))


@app.command("known-failures")
def known_failures(
    cycle: CycleId = None,
    new: Annotated[
        bool, typer.Option("--new", help="Also failing tests that the running generation lacks.")
    ] = False,
    api: Annotated[
        bool, typer.Option("--api", help="Also the broken uses of an API, in code that never runs.")
    ] = False,
    lost: Annotated[
        bool, typer.Option("--lost", help="Also what the Vessel's extensions would lose.")
    ] = False,
    json: Json = False,
) -> None:
    """Accept the tests that fail without the update too.

    They are recorded in the Codex (the settings), still run, and are shown in every review.
    """
    from lychd.codex_edits import record_known_failures

    vessel = open_vessel()
    with vessel.locked():
        record = vessel.journal.cycle(cycle) if cycle else vessel.journal.latest()
        if not (record and (record.suites or record.breaks)):
            raise LychdError("That cycle ran no tests." if record else "No cycle has run yet.")
        found = record_known_failures(vessel.home, record, new=new, api=api, lost=lost)
    lines = [f"Recorded {len(tests)} known failure(s) of {name}." for name, tests in found.items()]
    failures = [test for suite in record.suites for test in suite.failures]
    failures += [one.test for one in record.breaks if one.fate == "left"]
    if left := len(failures) - sum(map(len, found.values())):
        lines.append(f"{left} failure(s) were not recorded; see `lychd show`.")
    lines.append("Run `lychd evolve` again." if found else "There was nothing to record.")
    report({"cycle": record.id, "recorded": found}, lines)
