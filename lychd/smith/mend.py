"""Repair a folder in place, if a check in the Tomb passes on the repaired copy."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lychd.smith import api
from lychd.smith.mend_check import Check
from lychd_base import files
from lychd_base.errors import LychdError

ATTEMPTS = 8  # each failed check may show one more missing name


@dataclass(frozen=True)
class Mended:
    outcome: Literal["repaired", "unchanged", "failed"]
    breaks: list[api.Break]
    edits: list[api.Edit]  # if it failed, those that were tried
    left: list[api.Break]
    files: list[str]  # that were written
    output: str  # of the last check with the new environment
    passed_with_old: bool | None  # None: there was no need to run it
    copies: list[Path]  # in the new environment: the check may have imported these instead


def mend(
    folder: Path,
    old: Path,
    new: Path,
    command: str,
    timeout: float,
    progress: Callable[[str], None],
) -> Mended:
    if not folder.is_dir():
        raise LychdError(f"{folder} is not a folder.", "Name the folder that holds the code.")
    before, after = api.Environment.of(old), api.Environment.of(new)
    if old.samefile(new):
        raise LychdError("--old and --new are the same environment.", "Name one for each version.")
    given, folder = folder, folder.resolve()
    if folder in (
        old.resolve(),
        new.resolve(),
        *map(Path.resolve, new.glob("lib/*/site-packages")),
    ):
        raise LychdError(f"{given} is a whole environment.", "Name the one package to repair.")
    started = files.tree_digests(folder, lambda name: name.startswith(".") or name.endswith(".pyc"))
    breaks = api.find_breaks(folder, before, after)
    plan = api.plan(folder, before, after) if breaks else api.Plan({}, [], [])
    with tempfile.TemporaryDirectory(prefix="lychd-mend-") as scratch:
        check = Check(given, command, [old, new], timeout, Path(scratch))
        progress("Running the check with the new environment")
        ended, passed_with_old = check.run(new, plan.files), None
        if ended.code or plan.left:
            progress("Running the check with the old environment, for its warnings")
            passed_with_old, caught = check.listen(old)
            for attempt in range(ATTEMPTS):
                if ended.code and after.learn(ended.output):
                    breaks = api.find_breaks(folder, before, after)
                elif attempt or not caught:
                    break
                better, again = api.plan(folder, before, after, caught), ended
                if better.files != plan.files:
                    progress("Running the check with the new environment again")
                    again = check.run(new, better.files)
                if ended.code or not again.code:
                    plan, ended = better, again
    written = {} if ended.code else plan.files
    _write(folder, written, started)
    return Mended(
        "failed" if ended.code else "repaired" if written else "unchanged",
        breaks,
        plan.edits,
        plan.left,
        sorted(written),
        ended.output,
        passed_with_old,
        check.installed_copies(new),
    )


def _write(folder: Path, contents: Mapping[str, bytes], started: Mapping[str, str]) -> None:
    """Every file is made ready before the first one takes its place."""
    staged: dict[Path, Path] = {}
    try:
        for name, data in contents.items():
            path = folder / name
            if files.file_digest(path) != started.get(name):
                raise LychdError(
                    f"{path} changed while the check ran, so nothing was written.",
                    "Run `lychd mend` again.",
                )
            staged[path] = ready = files.staging(path)
            ready.touch(0o600)
            ready.write_bytes(data)
            if os.geteuid() == 0:
                os.chown(ready, path.stat().st_uid, path.stat().st_gid)
            shutil.copymode(path, ready)
            files.sync(ready)
        for path, ready in staged.items():
            files.publish(ready, path)
            # Python would take these for current, if the size and the second are the same.
            for compiled in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
                compiled.unlink()
    finally:
        for ready in staged.values():
            ready.unlink(missing_ok=True)
