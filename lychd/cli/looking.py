"""Commands that only tell."""

from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from lychd.cli import entity, requests
from lychd.cli.common import Json, invocation, open_vessel, report
from lychd.cli.extensions import listed
from lychd.cli.requests import CycleOrRequest
from lychd_base.errors import LychdError

if TYPE_CHECKING:
    from lychd.vessel import Vessel

app = typer.Typer()


def _caught_up() -> "Vessel":
    if (vessel := open_vessel()).journal.is_under_way():
        from lychd.service import catch_up  # which brings in the whole cycle

        catch_up(vessel)
    return vessel


@app.command()
def status(json: Json = False) -> None:
    """Show what runs and what waits."""
    from lychd import images
    from lychd.body import Body
    from lychd.cli import views
    from lychd.codex import CORE, resident
    from lychd.home import Home
    from lychd.host.record import Hosting
    from lychd.journal import Journal
    from lychd.reactor import client, processes

    if not (home := Home(invocation.home)).has_body and home.journal_file.exists():
        document, lines = entity.status(
            Journal(home.journal_file), resident(home.codex_file).enabled
        )
        nobody = f"{home.root} has no body: `lychd init` gives it one."
        return report({"home": home.root, "generation": None, **document}, [nobody, *lines])
    journal = _caught_up().journal
    source, cycle = home.active().manifest.sources[CORE], journal.unsettled()
    running = sorted(set(processes.find(home).values()) - {processes.TASK})
    supervised, resolving = client.is_running(home), journal.fact("resolving")
    try:
        codex, mistake = home.codex(), ""
    except LychdError as error:  # what runs does not depend on it
        codex, mistake = Body.of(home).codex, error.message
    extensions = listed(home, codex)
    lines = [f"Generation {home.active().number} (upstream {source.label}) " + (
        f"is running: {', '.join(running)}." if running
        else "should be running, and is not." if journal.fact("up") else "is down."
    )]  # fmt: skip
    if (hosting := Hosting.of(home)) and journal.fact("up") and not (running and supervised):
        lines.append(f"A unit has stopped: see the logs in {home.logs}, and run `lychd up`.")
    elif journal.fact("up") and not supervised:
        lines.append("The Reactor is not running, so nothing restarts the body: run `lychd up`.")
    elif journal.fact("up") and not running:
        lines.append(f"The Reactor keeps trying; see the logs in {home.logs}.")
    if hosting:
        scope = "system" if hosting.system else "user"
        lines.append(f"systemd runs it: `systemctl --{scope} status '{hosting.name}-*'`.")
    image = images.name(home, home.active().number) if Body.of(home).codex.forge.container else None
    if image:
        lines.append(f"Its image is {image}.")
    elif codex.forge.container:
        from lychd.service import outside_its_container

        lines += outside_its_container(home, codex)
    lines.append(f"Local is {home.local(CORE).folder}.")
    lines += [f"Extension {one['name']}: {one['state']}." for one in extensions]
    if last := cycle or journal.latest():
        lines.append(views.summary(last))
    if cycle and cycle.state == "awaiting-consent":
        lines.append("Read it with `lychd show`; then `lychd approve` or `lychd deny`.")
    elif cycle and (cycle.state == "stuck" or (cycle.state == "switching" and not supervised)):
        lines.append(f"Its switch stopped at `{cycle.step}`: `lychd up` goes on from there.")
        if cycle.state == "stuck":
            from lychd.reactor import situation

            lines += situation.describe(home, cycle)
    if resolving:
        lines.append(f"Cycle {resolving['cycle']} is being fixed by hand: `lychd resolve` goes on.")
    of_the_entity, more = entity.status(journal, codex.enabled)
    document = {
        "home": home.root,
        "generation": home.active().number,
        "upstream": source.label,
        "running": bool(running),
        "processes": running,
        "supervised": supervised,
        "units": hosting and hosting.name,
        "image": image,
        "extensions": extensions,
        "cycle": cycle and {"id": cycle.id, "state": cycle.state, "step": cycle.step},
        "resolving": resolving and resolving["cycle"],
        "codex_error": mistake or None,
    }
    return report(document | of_the_entity, filter(None, [*lines, *more, mistake]))


@app.command()
def log(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many.")] = 50,
    json: Json = False,
) -> None:
    """List the cycles. For what the daemon printed, see `logs`."""
    from lychd.cli import views

    vessel = _caught_up()
    cycles = list(islice(vessel.journal.cycles(), limit))
    brief = {"id", "kind", "state", "began", "previous", "generation", "reason"}
    lines = [f"{cycle.began}  {views.summary(cycle)}" for cycle in cycles]
    report(
        {"cycles": [c.model_dump(include=brief) for c in cycles]},
        lines or ["No cycle has run yet."],
    )


@app.command()
def show(
    which: CycleOrRequest = None,
    diff: Annotated[bool, typer.Option("--diff", help="Add the diff, as for a rejection.")] = False,
    json: Json = False,
) -> None:
    """Show a cycle's changes and checks, or a request. Default: the latest cycle."""
    if requests.is_one(which):
        return requests.show(which)
    from lychd.cli import views

    vessel = _caught_up()
    journal, cycle = vessel.journal, requests.cycle(which)
    record = journal.cycle(cycle) if cycle else journal.latest() or next(journal.cycles(), None)
    if not record:
        raise LychdError("No cycle has run yet.", "`lychd evolve` runs one.")
    with_diff = json or diff or record.state in ("rejected", "rolled-back")
    changes = views.diff(vessel.home, record) if with_diff else ""
    events = journal.events(cycle=record.id)
    lines = [*views.review(record, full=True), *views.history(events)]
    lines += [changes] if changes else []
    lines += views.notice(vessel, record.state, record)
    document = {"cycle": record.id, "digest": record.digest, **record.model_dump()}
    return report(document | {"events": events, "diff": changes}, lines)
