"""Commands that help to find out what is wrong."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from lychd.cli.common import Json, hanging, invocation, open_vessel, report, say
from lychd_base.errors import LychdError

app = typer.Typer()


@app.command()
def doctor(json: Json = False) -> None:
    """Check the host and the Codex (the settings), and say how to fix each failure."""
    from lychd.doctor import Doctor
    from lychd.home import Home

    results = []
    for one in Doctor(Home(invocation.home)).results():
        results.append(one)
        if not json:
            state = one.state.upper() if one.state == "failed" else one.state
            say(f"{state:<12}{one.name}: {hanging(one.detail)}")
            if one.fix:
                say(f"{'':<12}Fix: {one.fix}")
    failed = [one.name for one in results if one.state == "failed"]
    ending = f"Failed: {', '.join(failed)}." if failed else "All is well."
    report({"ok": not failed, "checks": [*map(asdict, results)]}, [ending])
    raise typer.Exit(int(bool(failed)))


@app.command()
def logs(
    name: Annotated[
        str | None, typer.Argument(help="One process, or lychd-reactor. Default: the daemon's.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on, until Ctrl-C.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="Of each, at first.")] = 50,
    json: Json = False,
) -> None:
    """Show what the daemon printed. With -f and --json, a document for each line."""
    from lychd import logs
    from lychd.body import Body
    from lychd.reactor.live import log_file

    home = open_vessel().home
    known = sorted(
        {*Body.of(home).codex.body.processes, *(p.stem for p in home.logs.glob("*.log"))}
    )
    if name and name not in known:
        raise LychdError(f"There is no log {name}.", f"There are: {', '.join(known) or 'none'}.")

    def paths() -> list[Path]:
        return [
            log_file(home, one) for one in ([name] if name else Body.of(home).codex.body.processes)
        ]

    tails = {path: logs.Tail(path) for path in paths()}

    def shown(log: str, text: str) -> str:
        return f"{log}: {text}" if len(tails) > 1 else text

    first = [line for tail in tails.values() for line in tail.last(lines)]
    if not follow:
        document = {"lines": [{"log": log, "text": text} for log, text in first]}
        return report(document, [shown(*line) for line in first])
    for source in (first, logs.follow(tails, paths)):
        for log, text in source:
            say(dumps({"log": log, "text": text}) if json else shown(log, text))
    return None


@app.command()
def schema(json: Json = False) -> None:
    """Print the JSON Schema of the Codex (the settings), for editors."""
    from lychd.codex.schema import schema

    print(dumps(schema(), indent=2))
