"""The command of the resident Vessel."""

from typing import Annotated

import typer

from lychd.cli.common import Json, invocation, progress, report

app = typer.Typer()


@app.command()
def serve(
    check: Annotated[
        bool, typer.Option("--check", help="Only ask whether it runs and answers.")
    ] = False,
    json: Json = False,
) -> None:
    """Poll upstream on a schedule and serve the review page and the entity, until stopped.

    The resident Vessel: promotes what the Codex (the settings) preauthorizes, notifies you, and
    offers an OpenAI-compatible endpoint in front of the entity's model.
    """
    from lychd.home import Home

    home = Home(invocation.home)
    if check:
        from lychd.serve.check import ask

        ask(home)
        return report({"serving": True}, ["The resident Vessel answers."])
    from lychd.serve import resident

    resident.serve(home, progress)
    return report({"serving": False}, ["The resident Vessel has stopped."])
