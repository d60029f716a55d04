"""The scaffold in the Altar."""

from collections.abc import Iterator

from lychd.api import Context, Panel
from lychd_scaffold import prompt, store


def panels(context: Context, entity: str) -> Iterator[Panel]:
    compiled = prompt.compiled(context, entity)
    shown = ("name", "revision", "protection", "state", "tokens")
    yield Panel(
        "Scaffold",
        "At {level} support: {tokens} of {budget} tokens.".format_map(compiled.receipt),
        [{key: block[key] for key in shown} for block in compiled.receipt["blocks"]],
    )
    for block in store.blocks(context.reading(), entity):
        yield Panel(f"{block.name} ({block.protection})", block.text)
    shown = ("time", "name", "revision", "author", "reason")
    recent = store.recent(context.reading(), entity, 20)
    yield Panel(
        "Recent revisions", rows=[{key: getattr(one, key) for key in shown} for one in recent]
    )
