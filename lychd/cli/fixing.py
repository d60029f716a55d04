"""Commands for an update that has failed."""

from typing import Annotated

import typer

from lychd.cli.common import CycleId, Json, open_vessel, report
from lychd.cli.concluding import conclude
from lychd_base.errors import LychdError

app = typer.Typer()


@app.command()
def resolve(cycle: CycleId = None, json: Json = False) -> None:
    """Fix a failed candidate by hand.

    The first call checks it out. Edit the files, and call again to verify the fix.
    """
    from lychd.resolve import Handed, resolve

    result = resolve(vessel := open_vessel(), cycle)
    if not isinstance(result, Handed):
        return conclude(vessel, result)
    lines = [f"Cycle {result.cycle.id}: {result.cycle.reason}"]
    if result.conflicts:
        lines += ["Edit the marked lines in:", *(f"  {path}" for path in result.conflicts)]
    else:
        lines += ["Make your fix in:", *(f"  {path}" for path in result.folders.values())]
    lines.append("Then run `lychd resolve` again. `lychd deny` gives up.")
    document = {"outcome": "resolving", "cycle": result.cycle.id, "folders": result.folders}
    return report(document | {"conflicts": result.conflicts}, lines)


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

    They are recorded in the Codex, still run, and are shown in every review.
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
