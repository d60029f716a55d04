"""What every command shares: the home, and how it speaks."""

import gc
import json
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from lychd_base.errors import LychdError, Unfit

if TYPE_CHECKING:
    from lychd.vessel import Vessel

# Upstream's text must not be able to move the cursor, to reorder what the Magus reads, or to hide
# words in characters that a model reads and no screen shows.
_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
    "\u200b\u2060-\u2064\U000e0000-\U000e007f]"
)


@dataclass
class Invocation:
    home: Path = Path()
    json: bool = False


invocation = Invocation()


def _note_json(wanted: bool) -> bool:
    invocation.json = wanted
    return wanted


Json = Annotated[bool, typer.Option("--json", callback=_note_json, help="Print one JSON document.")]
CycleId = Annotated[
    int | None, typer.Argument(metavar="[CYCLE]", min=1, help="Default: the latest.")
]


def plain(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str, file: TextIO | None = None) -> None:
    print(plain(text), file=file, flush=True)


def hanging(text: str) -> str:
    """A file's name can have line breaks. What follows one must not pass for LychD's own line."""
    return text.replace("\n", "\n  ")


def progress(text: str) -> None:
    say(f"... {hanging(text)}", sys.stderr)


def report(document: Mapping[str, object], lines: Iterable[str]) -> None:
    if invocation.json:
        print(json.dumps(document, indent=2, default=str))
    else:
        say("\n".join(lines))


def report_error(error: LychdError) -> None:
    trace = error.trace.strip() if isinstance(error, Unfit) else ""
    lines = [trace, f"Error: {hanging(error.message)}", error.hint]
    say("\n".join(filter(None, lines)), sys.stderr)
    if invocation.json:
        report({"error": error.message, "hint": error.hint}, [])


def open_vessel() -> "Vessel":
    from lychd.home import Home
    from lychd.vessel import Vessel

    gc.freeze()  # what is imported stays: no search for garbage need visit it, nor that at the exit
    return Vessel(Home(invocation.home), progress)
