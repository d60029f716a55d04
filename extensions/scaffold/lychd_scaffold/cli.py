"""`lychd scaffold`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from lychd.api import Context, Entity, Json, LychdError, open_context, progress, read_text, report
from lychd_scaffold import editing, prompt, store
from lychd_scaffold.blocks import Block, Kind, Protection, diff
from lychd_scaffold.compiler import Level, tokens

app = typer.Typer()
group = typer.Typer(help="The entity's identity, as ordered blocks of Markdown.")
app.add_typer(group, name="scaffold")

Name = Annotated[str, typer.Argument(metavar="BLOCK")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")]


def _open(entity: str | None) -> tuple[Context, str]:
    context = open_context("scaffold")
    if (name := context.entity(entity)) not in context.entities:
        progress(f"The Codex has no [entities.{name}], so no call uses this scaffold yet.")
    return context, name


def _line(block: Block) -> str:
    state = "removed" if block.removed else f"{block.kind}, {block.protection}"
    return f"{block.name}@{block.revision} ({state})"


def _tell(change: editing.Change) -> None:
    old, new = change
    said = f"{_line(new)} is unchanged." if old == new else f"Now {_line(new)}."
    document = {"changed": old != new, "block": new.document(), "diff": diff(old, new)}
    report(document, filter(None, [diff(old, new), said]))


@group.command("list")
def list_blocks(entity: Entity = None, json: Json = False) -> None:
    """The blocks, in order."""
    context, entity = _open(entity)
    blocks = store.blocks(context.reading(), entity)
    lines = [f"{_line(block)}: {tokens(block.text)} tokens" for block in blocks]
    nothing = f"{entity} has no blocks. Begin with `lychd scaffold import SOUL.md`."
    report({"blocks": [block.document() for block in blocks]}, lines or [nothing])


@group.command()
def show(name: Name, entity: Entity = None, json: Json = False) -> None:
    """A block's text."""
    context, entity = _open(entity)
    block = store.existing(context.reading(), entity, name)
    report({"block": block.document()}, [block.text])


@group.command("set")
def set_block(
    name: Name,
    text: Annotated[str | None, typer.Option(help="The text itself.")] = None,
    file: Annotated[Path | None, typer.Option(help="A file with it, or /dev/stdin.")] = None,
    kind: Annotated[Kind | None, typer.Option(help="For a new block: as its name says.")] = None,
    protection: Annotated[Protection | None, typer.Option(help="For a new block: consent.")] = None,
    reason: Reason = "Set.",
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Write a block, new or not."""
    if (text is None) == (file is None):
        raise typer.BadParameter("give either --text or --file")
    text = read_text(file) if file else text or ""
    _tell(editing.put(*_open(entity), name, text, reason, kind, protection))


@group.command()
def seal(name: Name, reason: Reason = "Sealed.", entity: Entity = None, json: Json = False) -> None:
    """Let nobody change a block, and have it in every prompt, whole."""
    _tell(editing.protect(*_open(entity), name, "sealed", reason))


@group.command()
def unseal(name: Name, reason: Reason, entity: Entity = None, json: Json = False) -> None:
    """Make a sealed block one that changes by consent."""
    if not reason.strip():
        raise typer.BadParameter("give a reason")
    _tell(editing.unseal(*_open(entity), name, reason))


@group.command()
def protect(
    name: Name,
    protection: Protection,
    reason: Reason = "Protection changed.",
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Say whether the entity may edit a block freely, by consent, or never."""
    _tell(editing.protect(*_open(entity), name, protection, reason))


@group.command()
def move(
    name: Name,
    before: Annotated[str | None, typer.Option(metavar="BLOCK", help="Default: last.")] = None,
    reason: Reason = "Moved.",
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Change a block's place."""
    _tell(editing.move(*_open(entity), name, before, reason))


@group.command()
def remove(
    name: Name, reason: Reason = "Removed.", entity: Entity = None, json: Json = False
) -> None:
    """Take a block out. Its revisions stay, and `revert` brings it back."""
    _tell(editing.remove(*_open(entity), name, reason))


@group.command()
def revert(
    name: Name,
    to: Annotated[int | None, typer.Option(min=1, metavar="REVISION")] = None,
    reason: Reason = "",
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Undo a block's last revision, or go back to an earlier one, as a new revision."""
    _tell(editing.revert(*_open(entity), name, to, reason))


@group.command()
def log(
    name: Annotated[str | None, typer.Argument(metavar="[BLOCK]")] = None,
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Every revision, oldest first; for one block, with the diffs."""
    context, entity = _open(entity)
    before: dict[str, Block] = {}
    revisions, lines = [], []
    for block in store.history(context.reading(), entity, name):
        change = diff(before.get(block.name, Block(entity, block.name)), block)
        before[block.name] = block
        revisions.append(block.document() | {"diff": change})
        lines.append(f"{block.time} {_line(block)} by {block.author}: {block.reason}")
        lines += [change, ""] if name and change else []
    if name and not revisions:
        raise LychdError(f"{entity} never had a block {name}.", "`lychd scaffold list` names them.")
    report({"revisions": revisions}, lines or ["No revisions yet."])


@group.command("import")
def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    protection: Annotated[Protection, typer.Option(help="Of the blocks that are new.")] = "consent",
    prefix: Annotated[str | None, typer.Option(help="Of their names. Default: the file's.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace later edits.")] = False,
    entity: Entity = None,
    json: Json = False,
) -> None:
    """Make a block of each section of SOUL.md, AGENTS.md or any other Markdown file."""
    from lychd_scaffold import importing

    context, entity = _open(entity)
    done = importing.import_files(context, entity, files, protection, prefix, overwrite=overwrite)
    said = {what.replace("_", " ").capitalize(): names for what, names in asdict(done).items()}
    lines = [f"{what}: {', '.join(names)}" for what, names in said.items() if names]
    if short := _short_of_room(prompt.compiled(context, entity, "full").receipt):
        lines.append(short)
    if "scaffold" not in context.enabled:
        lines.append('To put it before each call, add "scaffold" to `enable` under [entity].')
    report(asdict(done), lines)


@group.command("compile")
def compile_prompt(
    support: Annotated[Level | None, typer.Option("--support", "--level")] = None,
    budget: Annotated[int | None, typer.Option(min=1, metavar="TOKENS")] = None,
    entity: Entity = None,
    json: Json = False,
) -> None:
    """The prompt as the model gets it; with --json, its receipt too."""
    result = prompt.compiled(*_open(entity), support, budget)
    receipt = result.receipt
    if receipt["over_budget"]:
        raise LychdError(
            f"The sealed blocks alone take {receipt['tokens']} tokens, and the budget is "
            f"{receipt['budget']}. They are never cut: a call gets them whole.",
            "Raise the budget, or unseal a block.",
        )
    progress("{level}: {tokens} of {budget} tokens, sha256 {digest}".format_map(receipt))
    if short := _short_of_room(receipt):
        progress(short)
    report({"text": result.text, "receipt": receipt}, [result.text])


def _short_of_room(receipt: dict[str, Any]) -> str:
    names = [one["name"] for one in receipt["blocks"] if one["state"] in ("cut", "no room")]
    return (
        f"Cut or left out, to fit {receipt['budget']} tokens: {', '.join(names)}" if names else ""
    )
