"""The command that signs the Magus in."""

from typing import Annotated

import typer

from lychd.cli.common import Json, invocation, report

app = typer.Typer()


@app.command()
def altar(
    sign_out: Annotated[
        bool, typer.Option("--sign-out", help="End every session, link and metrics token.")
    ] = False,
    metrics_token: Annotated[
        bool, typer.Option("--metrics-token", help="Make the token that Prometheus needs.")
    ] = False,
    json: Json = False,
) -> None:
    """Print a link that signs you in to the Altar (the review page).

    It works once, within ten minutes. `lychd serve` must be running.
    """
    from lychd.altar import sessions
    from lychd.home import Home
    from lychd.serve import address

    home = Home(invocation.home)
    if sign_out:
        sessions.close_all(home)
        return report({"signed_out": True}, ["Every session, link and metrics token has ended."])
    at = address.of(home)
    if metrics_token:
        token = sessions.metrics_token(home)
        return report({"url": f"{at}/metrics", "token": token}, [token])
    return report({"url": (url := at + sessions.invite(home))}, [url])
