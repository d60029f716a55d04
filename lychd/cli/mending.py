"""The Smith's API repair, for any folder."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from lychd.cli.common import Json, progress, report

if TYPE_CHECKING:
    from lychd.smith.mend import Mended

app = typer.Typer()
OUTPUT_SHOWN = 20


@app.command()
def mend(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The code to repair, in place.")],
    old: Annotated[Path, typer.Option(metavar="VENV", help="An environment that it works with.")],
    new: Annotated[Path, typer.Option(metavar="VENV", help="The one that it must work with.")],
    check: Annotated[
        str, typer.Option(metavar="CMD", help="A shell command that must pass, run in DIR.")
    ],
    timeout: Annotated[float, typer.Option(min=1, help="Seconds for each run of CMD.")] = 600,
    json: Json = False,
) -> None:
    """Repair code that a newer version of a library broke.

    CMD runs in the Tomb (a sandbox without network) on a repaired copy, with the new environment
    first on PATH. DIR changes only if it passes.
    """
    from lychd.smith import mend as smith

    if not check.strip():
        raise typer.BadParameter("an empty command shows nothing.", param_hint="--check")
    mended = smith.mend(folder, old, new, check, timeout, progress)
    report(asdict(mended), _lines(mended, folder))
    raise typer.Exit(1 if mended.outcome == "failed" else 0)


def _lines(mended: "Mended", folder: Path) -> Iterator[str]:
    failed = mended.outcome == "failed"
    for one in mended.breaks:
        yield f"Break  {one.file}:{one.line}: {one.problem}"
    for edit in mended.edits:
        yield f"{'Tried' if failed else 'Edit '}  {edit.file}:{edit.line}: {edit.method}"
        yield indent(edit.before, "    - ")
        yield indent(edit.after, "    + ")
        yield f"    Evidence: {edit.evidence}"
    for one in mended.left:
        yield f"Left   {one.file}:{one.line}: {one.problem}"
        yield from filter(None, [indent(one.context, "    ")])
    for copy in mended.copies:
        yield f"Note   The check may import {copy} instead of the code in {folder}."
        yield "       Set PYTHONPATH, install the code as editable, or repair that copy."
    if failed:
        yield from mended.output.splitlines()[-OUTPUT_SHOWN:]
        yield f"The check fails with the new environment, so {folder} is unchanged."
        if not mended.passed_with_old:
            yield "It fails with the old one too: see that it needs no network, variable or file"
            yield "that the Tomb hides. Paths that the command names are shown to it."
        else:
            yield "Repair the rest by hand, then run `lychd mend` again."
        return
    if mended.files:
        yield f"The check passes with the repair. Changed: {', '.join(mended.files)}."
    else:
        yield "The check passes, and nothing was changed."
    if mended.left:
        yield f"But the check does not reach all the code: {len(mended.left)} left, as shown above."
