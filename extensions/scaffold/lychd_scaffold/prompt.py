"""The compiled scaffold in a call of the model, and the proof that the sealed blocks reach it."""

from collections.abc import Callable
from typing import Any, cast, get_args

from pydantic import Field

from lychd.api import Call, Context, Refusal, Table
from lychd_scaffold import store
from lychd_scaffold.blocks import digest
from lychd_scaffold.compiler import Compiled, Level, compile_blocks, sealed_in


class Settings(Table):
    support: Level = "full"
    budget: int = Field(6000, ge=1)


def compiled(
    context: Context, entity: str, support: str | None = None, budget: int | None = None
) -> Compiled:
    return _compiled(context, context.settings(Settings), entity, support, budget)


def _compiled(
    context: Context, settings: Settings, entity: str, support: str | None, budget: int | None
) -> Compiled:
    if (level := (support or settings.support).strip().lower()) not in get_args(Level):
        raise Refusal(f"The level of support must be one of {', '.join(get_args(Level))}.")
    blocks = store.blocks(context.reading(), entity)
    return compile_blocks(blocks, cast(Level, level), budget or settings.budget)


def document(context: Context, entity: str, support: str | None = None) -> dict[str, Any]:
    result = compiled(context, entity, support)
    return {"text": result.text, "receipt": result.receipt}


def add_to(context: Context, call: Call) -> None:
    settings = Settings()
    try:
        settings = context.settings(Settings)
    finally:  # a slip in the Codex is named, and does not cost the entity its identity
        _add(call, _compiled(context, settings, call.entity, call.options.get("support"), None))


def _add(call: Call, result: Compiled) -> None:
    call.notes["scaffold"] = result.receipt
    if not result.text:
        return
    messages, content = [*call.body["messages"]], cast(Any, result.text)
    # Many chat templates take one system message, and refuse or drop a second.
    if messages and messages[0].get("role") == "system":
        first = messages.pop(0)
        if isinstance(theirs := first.get("content"), list):
            content = [{"type": "text", "text": f"{content}\n\n"}, *theirs]
        elif theirs:
            content = f"{content}\n\n{theirs}"
        call.body["messages"] = [{**first, "content": content}, *messages]
    else:
        call.body["messages"] = [{"role": "system", "content": content}, *messages]


def inventory(context: Context, before_call: Callable[[Call], None]) -> dict[str, str]:
    """A sealed block's value is read back from real calls, at every level."""
    db = context.reading()
    found = {}
    for entity, name, revision in db.execute(
        "SELECT entity, name, revision FROM scaffold_revisions ORDER BY 1, 2, 3"
    ).fetchall():
        found[f"{entity}/{name}"] = found[f"{entity}/{name}@{revision}"] = ""
    for (entity,) in db.execute("SELECT DISTINCT entity FROM scaffold_blocks").fetchall():
        prompts = []
        for level in ("full", "reduced", "minimal"):
            before_call(call := Call(entity, {"messages": []}, options={"support": level}))
            prompts.append(sealed_in("\n".join(one["content"] for one in call.body["messages"])))
        for block in store.blocks(db, entity):
            if block.protection == "sealed":
                seen = {
                    digest(one[block.name]) if block.name in one else "absent" for one in prompts
                }
                found[f"{entity}/{block.name}"] = " or ".join(sorted(seen))
    return found
