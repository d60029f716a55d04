"""The Smith's merge for one file."""

import gc
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from lychd.cli.common import Json, report, say
from lychd_base.errors import LychdError

app = typer.Typer()


def _read(file: Path) -> str:
    try:
        return file.read_bytes().decode(errors="surrogateescape")
    except OSError as error:
        raise LychdError(
            f"Cannot read {file}: {error.strerror}.",
            "Give three files: the common ancestor, then each side.",
        ) from None


def _write(file: Path, content: bytes) -> None:
    import shutil

    from lychd_base import files

    target = file.resolve()
    try:
        staged = files.staging(target)
        staged.touch()
        if target.exists():
            shutil.copymode(target, staged)
        staged.write_bytes(content)
        files.sync(staged)
        files.publish(staged, target)
    except OSError as error:
        raise LychdError(
            f"Cannot write {file}: {error.strerror}.", "Choose another --output."
        ) from None


@app.command()
def merge(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The common ancestor.")],
    ours: Annotated[Path, typer.Argument(metavar="OURS", help="One side.")],
    theirs: Annotated[Path, typer.Argument(metavar="THEIRS", help="The other side.")],
    path: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The file's real name, for its kind. Default: OURS."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to stdout; may be OURS.")
    ] = None,
    json: Json = False,
) -> None:
    """Merge two versions of one file. Exit 1 if a conflict is left."""
    from lychd.smith import merge as engine

    gc.disable()  # one short job: scanning a large file's syntax trees would only cost time
    if output and output.exists() and not output.is_file():
        raise LychdError(f"{output} is not a plain file.", "Choose another --output.")
    name = path or str(ours)
    texts = [_read(file) for file in (base, ours, theirs)]
    merged = engine.merge(texts[0], texts[1], texts[2], name)
    content = merged.text.encode(errors="surrogateescape")
    if merged.conflicts and b"\0" in content:  # markers would ruin it
        raise LychdError(
            f"Both sides changed {name}, which is binary (or UTF-16). Nothing was written.",
            "Keep one side's file.",
        )
    if output:
        _write(output, content)
    if json:
        report({key: value for key, value in asdict(merged).items() if key != "pieces"}, [])
    else:
        sys.stdout.buffer.write(b"" if output else content)
        notes = [f"merged by: {', '.join(merged.methods)}"] if merged.methods else []
        notes += [f"dropped from {one.side} ({one.why}): {one.line}" for one in merged.dropped]
        if merged.conflicts:
            notes.append(f"{merged.conflicts} left in conflict: {merged.declined}")
        for note in notes:
            say(f"{name}: {note}", sys.stderr)
    raise typer.Exit(1 if merged.conflicts else 0)
