"""Commands that speak with an entity."""

from typing import TYPE_CHECKING, Annotated

import typer

from lychd.cli.common import Json, report
from lychd_base.errors import LychdError

if TYPE_CHECKING:
    from lychd.entity.host import Host

app = typer.Typer()
Entity = Annotated[str | None, typer.Option(metavar="NAME", help="Which, if there are several.")]


def _chosen(entity: str | None) -> tuple["Host", str]:
    from lychd.entity.context import command_host

    host = command_host()
    if (name := host.context("talk").entity(entity)) not in host.codex.names:
        raise LychdError(
            f"The Codex has no entity {name}.", f"It has {', '.join(host.codex.names)}."
        )
    return host, name


@app.command()
def talk(
    message: Annotated[
        str | None, typer.Argument(help="Say only this.", metavar="[MESSAGE]", show_default=False)
    ] = None,
    entity: Entity = None,
    thread: Annotated[str, typer.Option(metavar="NAME", help="The conversation's name.")] = "main",
    json: Json = False,
) -> None:
    """Chat with the entity, a line for each message.

    Its extensions act as they do on the gateway. `lychd serve` need not run. Ctrl-D ends it.
    """
    from lychd.gateway.terminal import Conversation

    host, name = _chosen(entity)
    conversation = Conversation(host, name, thread or "main", is_shown=not json)
    conversation.hold(message)
    if json:
        report({"entity": name, "thread": thread, "replies": conversation.replies}, [])


@app.command()
def token(entity: Entity = None, json: Json = False) -> None:
    """Print the API key with which a bot reaches the entity. See `lychd serve`."""
    from lychd.gateway import tokens

    host, name = _chosen(entity)
    if not (host.codex.entities or host.codex.entity.enable):
        host.codex.model_of(name)  # says that there is no entity here
    key = tokens.of(host, name)
    report({"entity": name, "token": key, "base_url": f"{host.codex.vessel.url}/v1"}, [key])
