"""Write events so that they import back equal."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from lychd.api import LychdError
from lychd_observer import times
from lychd_observer.store import Observed


def as_line(one: Observed) -> str:
    always = {key: getattr(one, key) for key in ("id", "entity", "thread", "role", "kind", "text")}
    time = None if one.time is None else times.spelled(one.time)
    more = {"speaker": one.speaker, "time": time, "private": one.private, "data": one.data}
    return json.dumps(always | {key: value for key, value in more.items() if value}) + "\n"


def write_new(path: Path, lines: Iterator[str]) -> int:
    try:
        file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w")
    except OSError as error:
        raise LychdError(f"Could not make {path}: {error.strerror}.", "Name a new file.") from None
    try:
        with file:
            return sum(1 for line in lines if file.write(line))
    except BaseException:
        path.unlink()  # half an export would import like a whole one
        raise
