"""Commands that start, stop and reach into the body."""

import os
from typing import Annotated

import typer

from lychd.cli.common import Json, open_vessel, report

app = typer.Typer()


@app.command()
def up(
    migrate: Annotated[
        bool, typer.Option("--migrate", help="At the first start: migrate the existing database.")
    ] = False,
    json: Json = False,
) -> None:
    """Start the daemon, and return once it is healthy.

    It runs under the Reactor, which outlives this command.
    """
    from lychd import service

    vessel = open_vessel()
    notes = service.up(vessel, migrate=migrate)
    number = vessel.home.active().number
    lines = [f"Generation {number} is up. Its logs are in {vessel.home.logs}.", *notes]
    report({"running": True, "generation": number, "notes": notes}, lines)


@app.command()
def down(json: Json = False) -> None:
    """Stop the daemon and its supervisor."""
    from lychd import service

    service.down(vessel := open_vessel())
    report({"running": False, "generation": vessel.home.active().number}, ["The body is down."])


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[list[str], typer.Argument(metavar="-- CMD", help="With its arguments.")],
) -> None:
    """Run a command in the active build, with the live data."""
    from lychd import persist
    from lychd.body import Body
    from lychd.host import account
    from lychd.reactor import live

    vessel = open_vessel()
    body, options = Body.of(vessel.home), ["--die-with-parent"]
    if vessel.home.adopted() and not vessel.has_started:  # the real data has yet to move in
        options += ["--remount-ro", str(vessel.home.data)]
    else:
        persist.furnish(body, vessel.home.data)
        if not vessel.journal.fact("up"):  # else its start has, and it could swap paths meanwhile
            account.hand_over(body)
    argv = ["/bin/sh", "-c", 'exec "$@"', "lychd run", *command]
    os.chdir(body.generation.src)
    # A `lychd` that is run this way has to see the host's processes.
    line = argv if vessel.home.is_itself else live.command_line(body, argv, *options)
    # To PostgreSQL it is a client of its own, which no stop of the body would end.
    told = {"TERM": os.environ.get("TERM", "dumb"), "PGAPPNAME": "lychd run"}
    os.execve(line[0], tuple(line), live.variables(body) | told)
