"""Check, within an image, that it holds what was verified and can run it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from lychd import sandbox
from lychd.body import Body
from lychd.images import PLACE
from lychd.stage import Stage, private_paths
from lychd.verify.rehearsal import trial
from lychd_base.errors import Unfit
from lychd_snapshots.snapshot import Snapshot, require_space
from lychd_snapshots.stores import Store
from lychd_tomb import returns
from lychd_tomb.job import OUTBOX, Job, Mount, program, visible

_FIX = "Under [forge], set a `base` that has what the body needs, or change `containerfile`."


def check(
    body: Body, image: sandbox.Image, expected: Mapping[str, str], stores: Mapping[str, Store]
) -> list[str]:
    """Returns what could not be checked. What fails in the plain Tomb too is not the image's."""
    in_image = replace(body, codex=sandbox.within(body.codex, image))
    found = _ask(in_image, "digests", PLACE)
    if wrong := sorted(n for n in {*found, *expected} if found.get(n) != expected.get(n)):
        raise Unfit(
            f"The image does not hold just what was verified: {PLACE / wrong[0]} differs.",
            f"Neither the base image nor a Containerfile may put anything in {PLACE}.",
        )
    if unloadable := _ask(in_image, "unloadable", body.generation.env):
        for name in sorted(unloadable.keys() - _ask(body, "unloadable", body.generation.env)):
            raise Unfit(f"{name} cannot be loaded in the image: {unloadable[name]}.", _FIX)
    # Most bodies boot on a new database, which spares copying theirs.
    for data in ({}, stores) if stores else ({},):
        if (said := _failure_to_boot(in_image, data)) is None:
            return []
        if _failure_to_boot(body, data) is None:
            raise Unfit(
                f"It boots in the Tomb, and not in its image: {returns.last_words(said)}",
                f"{_FIX} Its sources are read-only there: list what it writes under `persist`.",
                said,
            )
    return ["Not checked: the trial boot in its image, since it fails in the Tomb as well."]


def _ask(body: Body, question: str, folder: Path) -> dict[str, str]:
    """Run one of `inside/contents.py`'s searches."""
    manifest, env = body.generation.manifest, body.generation.env
    argv = ["-I", "-S", *program("contents"), json.dumps([question, str(folder), str(OUTBOX)])]
    with body.home.scratch() as out:
        job = Job(
            manifest.python, manifest.python_prefix, [manifest.python, *argv], OUTBOX,
            body.codex.tomb.timeout, [*visible(env), Mount(out, OUTBOX, True)],
            hidden=private_paths(body),
        )  # fmt: skip
        if (ended := sandbox.run(body.codex, job)).code:
            raise Unfit("The image could not be looked into.", _FIX, ended.output)
        lines = returns.read_lines(out / "report", tuple[str, str])
    text = partial(unquote, errors="surrogateescape")
    return {text(name): text(answer) for name, answer in lines}


def _failure_to_boot(body: Body, stores: Mapping[str, Store]) -> str | None:
    with body.home.scratch() as scratch:
        copies = Snapshot(scratch / "copies")
        require_space(scratch, stores, copies=2)
        copies.take(stores, durable=False)
        tried = trial(Stage(body, scratch, copies.stores))
    failed = tried.failed_migration or tried.failed_boot
    return failed.output if failed else None
