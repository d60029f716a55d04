"""Commands that make, tidy and leave a home."""

from pathlib import Path
from typing import Annotated

import typer

from lychd.cli.common import Json, invocation, open_vessel, progress, report

app = typer.Typer()

Branch = Annotated[str | None, typer.Option(metavar="NAME", help="Follow this branch.")]
Tags = Annotated[str | None, typer.Option(metavar="GLOB", help="Follow these release tags.")]
Signers = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Public keys, one of which must have signed it.")
]
PATHS_SHOWN = 20


def following(branch: str | None, tags: str | None) -> dict[str, str]:
    if branch and tags:
        raise typer.BadParameter("give --branch or --tags, not both")
    return {"branch": branch} if branch else {"tags": tags} if tags else {}


@app.command()
def init(
    url: Annotated[str | None, typer.Argument(help="Upstream's git repository.")] = None,
    adopt: Annotated[
        Path | None, typer.Option(metavar="CHECKOUT", help="Copy this checkout, with its changes.")
    ] = None,
    itself: Annotated[
        bool, typer.Option("--self", help="The daemon is LychD, which then updates itself.")
    ] = False,
    codex: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings; what is absent is detected.")
    ] = None,
    env: Annotated[
        Path | None, typer.Option(metavar="VENV", help="The adopted daemon's environment.")
    ] = None,
    branch: Branch = None,
    tags: Tags = None,
    signers: Signers = None,
    json: Json = False,
) -> None:
    """Make a home from a URL or a checkout.

    Writes the Codex and builds generation 1.
    """
    from lychd.codex.upstream import signers_in
    from lychd.home import Home
    from lychd.setup.init import Request, init

    if not (url or adopt or codex or itself):
        raise typer.BadParameter("give a URL, --adopt CHECKOUT or --self")
    home = Home(invocation.home)
    upstream: dict[str, object] = {**({"url": url} if url else {}), **following(branch, tags)}
    if signers:
        upstream["signers"] = signers_in(signers)
    request = Request(upstream, adopt and adopt.resolve(), codex, env and env.resolve(), itself)
    made = init(home, request, progress)
    lines = [f"Made generation 1 in {home.root}."]
    meanings = {
        "code": "committed in Local",
        "data": "copied to data/ at the first `up`",
        "secret": "copied to data/ at the first `up`; never committed or sandboxed",
        "rebuildable": "left behind",
        "leftover": "backups and rejected patches, left behind",
    }
    for kind, meaning in meanings.items():
        paths = [
            name
            for name, found in made.paths.items()
            if found == kind and "__pycache__" not in name
        ]
        more = f" and {len(paths) - PATHS_SHOWN} more" if len(paths) > PATHS_SHOWN else ""
        lines += [f"  {kind} ({meaning}): {', '.join(paths[:PATHS_SHOWN])}{more}"] if paths else []
    body, phylactery = made.settings["body"], made.settings["phylactery"]
    chosen = {
        "python": made.python,
        "run": body.get("run"),
        "test": body.get("test", "pytest"),
        "database": phylactery.get("url"),
        "requires": ", ".join(body.get("requires", ())),
    }
    lines += [f"  {name}: {value}" for name, value in chosen.items() if value]
    lines += [f"Note: {note}" for note in made.notes]
    lines += (
        ["Could not detect:", *(f"  {gap}" for gap in made.undetected)] if made.undetected else []
    )
    then = "stop the old service, and run" if adopt and not itself else "then run"
    lines.append(f"Read {home.codex_file}, {then} `lychd up`.")
    document = {"home": home.root, "generation": 1, "codex": home.codex_file, "paths": made.paths}
    report(document | {"undetected": made.undetected, "notes": made.notes}, lines)


@app.command()
def gc(
    keep: Annotated[int, typer.Option(min=1, help="How many generations back to keep.")] = 2,
    json: Json = False,
) -> None:
    """Delete the builds and snapshots that are no longer needed."""
    from lychd.gc import collect

    result = collect(open_vessel(), keep)
    lines = [f"Removed {one}" for one in (*result.removed, *result.images)]
    lines = lines or ["There was nothing to remove."]
    lines += [f"Kept, as it may be an only copy: {path}" for path in result.yours]
    document = {"removed": result.removed, "images": result.images, "kept": result.yours}
    report(document | {"notes": result.notes}, [*lines, *result.notes])


@app.command()
def eject(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")],
    json: Json = False,
) -> None:
    """Write a plain git checkout with the current data. The home stays as it is."""
    from lychd.eject import eject

    notes = eject(open_vessel(), folder.resolve())
    report({"folder": folder.resolve(), "notes": notes}, [f"Wrote {folder}.", *notes])


@app.command()
def demo(
    entity: Annotated[
        bool, typer.Option("--entity", help="Carry an AI entity, with a scripted model, instead.")
    ] = False,
    json: Json = False,
) -> None:
    """Update a small daemon a few times, in a scratch home."""
    from lychd.demo import tell_the_story

    acts = tell_the_story(entity=entity)
    report({"acts": acts}, ["", "To do this for your own daemon: lychd init --adopt CHECKOUT"])
