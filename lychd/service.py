"""Start and stop the body."""

from contextlib import suppress

from lychd import codex as codex_file
from lychd import switching
from lychd.body import Body
from lychd.codex import Codex
from lychd.cycle import recover
from lychd.reactor import client, handover
from lychd.reactor.intents import Intent
from lychd.records import Cycle
from lychd.vessel import Busy, Vessel
from lychd_base import files
from lychd_base.errors import LychdError


def up(vessel: Vessel, *, migrate: bool = False) -> list[str]:
    """Return once the body is healthy, with anything that the operator should know."""
    home = vessel.home
    codex = home.codex()
    try:
        with vessel.locked():
            recover(vessel, must_settle=False)  # the service does not depend on Local
            body = Body.of(home)
            if not vessel.has_started or (_lacks_database(body) and not vessel.journal.fact("up")):
                _first_start(vessel, migrate)
                return []
    except Busy:  # the Reactor takes intents in turn, so this one waits for any switch
        if not vessel.has_started:
            raise
    if migrate:
        raise LychdError("--migrate is only for the first start.", "`lychd evolve` migrates.")
    _ask(vessel, Intent(kind="INTENT_START", fresh_codex=_may_apply(vessel, codex)))
    running = Body.of(home).codex
    if (codex.build_digest, codex.run_digest) != (running.build_digest, running.run_digest):
        return ["It runs with earlier settings than the Codex has: `lychd evolve` applies those."]
    return []


def _may_apply(vessel: Vessel, codex: Codex) -> bool:
    """Not if it needs a build, nor if a cycle has taken it on: that may have been turned down."""
    proven = Body.of(vessel.home).codex
    if codex.build_digest != proven.build_digest:
        return False
    if codex.run_digest == proven.run_digest:
        return codex.body != proven.body  # a time-out, or the like
    return not any(cycle.settings == codex.run_digest for cycle in vessel.journal.cycles())


def down(vessel: Vessel) -> None:
    _ask(vessel, Intent(kind="INTENT_STOP"))
    catch_up(vessel)


def catch_up(vessel: Vessel) -> None:
    """Settle what a dead command left, if that needs no waiting."""
    cycle = vessel.journal.unsettled()
    if cycle and cycle.state != "awaiting-consent":
        with suppress(Busy), vessel.locked():
            recover(vessel, wait=False, must_settle=False)


def _ask(vessel: Vessel, intent: Intent) -> None:
    client.wait(vessel.home, vessel.journal, client.post(vessel.journal, intent), vessel.progress)


def _lacks_database(body: Body) -> bool:
    database = body.codex.phylactery.database
    return bool(database and body.migrate and not files.size(body.stores[database]))


def _first_start(vessel: Vessel, migrate: bool) -> None:
    home = vessel.home
    body = Body.of(home) if vessel.has_started else _as_in_the_codex(vessel)
    stores = handover.stores(home, vessel.journal, body.codex)
    database = body.codex.phylactery.database
    is_new = not (database and files.size(stores[database]))
    if not (is_new or migrate):
        handover.require_stopped(body, handover.plan(body, vessel.journal))
        _refuse_migration_at_boot(vessel, body)
    cycle = Cycle(kind="start", generation=body.generation.number)
    cycle.migrate = migrate or bool(database and is_new)
    cycle = switching.switch(vessel, cycle)
    if cycle.state != "started":
        raise LychdError(
            f"{cycle.reason}\n{cycle.trace}".strip(),
            f"{cycle.hint} Nothing is running under LychD, and the data is as it was.".strip(),
        )


def _as_in_the_codex(vessel: Vessel) -> Body:
    """The first generation has never run, so it simply takes the Codex as it is now."""
    from lychd.forge.build import Familiar, build

    home, built = vessel.home, Body.of(vessel.home)
    text = codex_file.read_text(home.codex_file)
    codex = codex_file.parse(text, home.codex_file)
    if codex.build_digest != built.codex.build_digest:
        vessel.progress("the Codex has changed: building again")
        manifest = built.generation.manifest
        rebuilt = Body(home, home.generation(home.generations()[-1].number + 1), codex)
        try:
            build(rebuilt, manifest.sources, text, Familiar.of(manifest))
        except BaseException:
            files.remove(rebuilt.generation.folder)
            raise
        home.activate(rebuilt.generation.number)
    files.write(home.active().codex, text)
    return Body.of(home)


def _refuse_migration_at_boot(vessel: Vessel, body: Body) -> None:
    from lychd.stage import Stage
    from lychd.verify.rehearsal import trial
    from lychd_snapshots.snapshot import Snapshot
    from lychd_snapshots.survey import schema_changes

    vessel.progress("trying the boot on a copy of the data")
    with body.home.scratch() as scratch:
        copies = Snapshot(scratch / "copies")
        copies.take(handover.stores(body.home, vessel.journal, body.codex), durable=False)
        tried = trial(Stage(body, scratch, copies.stores), migrate=False)
    if changes := schema_changes(tried.before, tried.after):
        raise LychdError(
            f"Starting this code would migrate the existing database: {'; '.join(changes[:5])}.",
            "To consent, run `lychd up --migrate`, which takes a Save Point first.",
        )
