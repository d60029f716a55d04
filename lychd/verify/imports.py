"""The import check: does each module of an extension still load?"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lychd.body import Body
from lychd.forge.project import Project
from lychd.records import WHOLE
from lychd.stage import Stage
from lychd.verify.runs import Run, read, setting
from lychd_base import files
from lychd_tomb.job import OUTBOX, program

_NOT_MODULES = re.compile(
    r"^(testing|docs?|examples?|scripts|build|benchmarks?)/|(^|/)(tests?|migrations)/|"
    r"(^|/)(test_[^/]*|[^/]*_test|tests?|conftest|setup|noxfile|hatch_build|__main__)\.py$"
)


def check_all(body: Body, extensions: Sequence[str]) -> dict[str, Run]:
    """The body's extensions share a job, unless one of them cuts it short for the others."""
    together = [name for name in extensions if not setting(body, name)[0]]
    shared = check(body, together) if together[1:] else {}
    runs = {name: run for name, run in shared.items() if WHOLE not in run.failed}
    return {name: runs.get(name) or check(body, [name])[name] for name in extensions}


def check(
    body: Body,
    extensions: Sequence[str],
    variables: Mapping[str, str] | None = None,
    look: Callable[[Path], object] = lambda outbox: None,
) -> dict[str, Run]:
    """In one job, with a process for each."""
    runs = {name: Run() for name in extensions}
    wanted = {name: found for name in extensions if (found := _modules(body, name))}
    if not wanted:
        return runs
    reports = {name: f"report-{number}" for number, name in enumerate(wanted)}
    tasks = [json.dumps([str(OUTBOX / reports[name]), wanted[name]]) for name in wanted]
    with body.home.scratch() as scratch:
        as_vessel, told = setting(body, extensions[0])
        ended, out = Stage(body, scratch).run(
            ["python", *program("imports"), *tasks],
            as_vessel=as_vessel,
            variables={**told, **(variables or {})},
        )
        look(out)
        return runs | {name: read(ended, out / reports[name], wanted[name]) for name in wanted}


def _modules(body: Body, extension: str) -> dict[str, str]:
    folder = body.folder(extension)
    root, found = Project(folder).import_root, {}
    for name, _ in files.walk(folder):
        path = folder / name
        if name.endswith(".py") and not _NOT_MODULES.search(name) and path.is_relative_to(root):
            parts = [
                part for part in path.relative_to(root).with_suffix("").parts if part != "__init__"
            ]
            if parts and not any("." in part for part in parts):
                found[".".join(parts)] = str(path)
    return found
