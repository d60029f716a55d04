"""`lychd probes`."""

import os
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import lychd_observer as observer
import lychd_tracker
from lychd.api import Context, Entity, Json, LychdError, open_context, progress, report
from lychd_probes import files, page, store

app = typer.Typer()
probes = typer.Typer(help="Whether the clusters are directions in a model.", no_args_is_help=True)
app.add_typer(probes, name="probes")

Model = Annotated[str | None, typer.Option(help="Which model. Default: the last one probed.")]
File = Annotated[Path, typer.Argument(help="The file to write.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]


@probes.command()
def run(
    model: Annotated[str, typer.Argument(help=f"A folder, or a name such as {files.EXAMPLE}.")],
    windows: Annotated[int, typer.Option(min=100, max=3000, help="The most to read.")] = 1000,
    device: Annotated[str | None, typer.Option(help="Default: a GPU if there is one.")] = None,
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Read the tracked windows with a Hugging Face model, and probe each of its layers."""
    if not all(map(find_spec, ("numpy", "torch", "transformers"))):
        raise LychdError(
            "This needs LychD's extra `probes`, which brings PyTorch and transformers.",
            'In a clone of LychD, type `uv tool install ".[probes]"`.',
        )
    context = open_context(store.NAME)
    # First, since the tracker loads numpy so that its threads do not spin on a busy host.
    tracked = lychd_tracker.run(context, observer.which_entity(context, entity))
    from lychd_probes import capture, probing

    load = partial(capture.Model, device=device)
    result = probing.run(context, tracked, _name(model), load, windows, progress)
    after = "`lychd probes report` plots it, and `lychd probes export` writes the directions."
    if not result["device"]:
        after = (
            "Nothing could be probed or saved. Private threads and repeated replies do not count."
        )
    report(result, [*_lines(result), "", after])


@probes.command()
def show(model: Model = None, entity: Entity = None, json: Json = False) -> None:
    """Show a saved result."""
    result = _saved(open_context(store.NAME), entity, model)
    report(result, _lines(result))


@probes.command("report")
def report_(
    file: File = Path("probes.html"),
    model: Model = None,
    entity: Entity = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write one HTML page, with a plot by layer for each cluster."""
    result = _saved(open_context(store.NAME), entity, model)
    _write(file, page.render(result).encode(errors="replace"), force)


@probes.command()
def export(
    file: File = Path("directions.npz"),
    model: Model = None,
    entity: Entity = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write the directions, for numpy.load."""
    context = open_context(store.NAME)
    _write(file, store.directions(context, _saved(context, entity, model)), force)


def _name(model: str) -> str:
    """A folder is the same model however it is spelled."""
    return os.path.realpath(model) if os.path.isdir(model) else model


def _saved(context: Context, entity: str | None, model: str | None) -> store.Result:
    results = store.results(context, entity := observer.which_entity(context, entity))
    for one in results:
        if model is None or one["model"] == _name(model):
            return one
    others = ", ".join(one["model"] for one in results)
    raise LychdError(
        f"{entity} has no saved probes{f' in {model}' if model else ''}.",
        f"It has some in {others}." if others else "`lychd probes run MODEL` makes them.",
    )


def _lines(result: store.Result) -> Iterator[str]:
    yield page.summary(result) + "\n"
    rows = page.rows(result)
    for row in ({name: name for name in rows[0]}, *rows):
        yield "{cluster:9}{layer:7}{AUC:21}{shuffled:14}{words:7}{verdict}".format_map(row)


def _write(file: Path, content: bytes, force: bool) -> None:
    try:
        with open(file, "wb" if force else "xb", opener=partial(os.open, mode=0o600)) as out:
            out.write(content)
    except OSError as error:
        hint = "Name another file" + ", or add --force" * isinstance(error, FileExistsError)
        raise LychdError(f"Could not write {file}: {error.strerror}.", f"{hint}.") from None
    report({"file": str(file.absolute())}, [f"Wrote {file}."])
