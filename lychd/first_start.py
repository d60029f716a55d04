"""The first `up`, at which a database is created or an adopted one moves in."""

from collections.abc import Mapping
from pathlib import Path

from lychd import codex as codex_file
from lychd import stores, switching
from lychd.body import Body
from lychd.codex.upstream import without_credentials
from lychd.host import containers
from lychd.reactor import handover, old_service
from lychd.records import Cycle
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_snapshots.survey import schema_changes, survey


def lacks_database(body: Body) -> bool:
    try:
        return bool(body.codex.phylactery.url and body.migrate and _is_new(body, body.stores))
    except LychdError:  # a server that cannot be asked is not an empty one
        return False


def _is_new(body: Body, paths: Mapping[str, Path]) -> bool:
    if servers := stores.servers(body):
        found = survey(servers, rows=False)  # an administrator may have added extensions already
        return not (found.tables or found.revisions(body.codex.phylactery.database))
    database = body.codex.phylactery.database
    return not (database and files.size(paths[database]))


def start(vessel: Vessel, migrate: bool) -> None:
    home = vessel.home
    body = Body.of(home) if vessel.has_started else _as_in_the_codex(vessel)
    database = body.codex.phylactery.database
    is_new = _is_new(body, handover.stores(home, vessel.journal, body.codex))
    if not (is_new or migrate):
        old_service.require_stopped(body, handover.plan(body, vessel.journal))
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
    containers.require_host(home, codex)
    text = without_credentials(text)  # the generation keeps this
    if codex.build_digest != built.codex.build_digest:
        vessel.progress("the Codex has changed: building again")
        manifest = built.generation.manifest
        rebuilt = Body(home, home.generation(home.generations()[-1].number + 1), codex)
        try:
            build(rebuilt, manifest.sources, text, Familiar.of(built.generation))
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

    vessel.progress("trying the boot on a copy of the data")
    with body.home.scratch() as scratch:
        copies = Snapshot(scratch / "copies")
        paths = handover.stores(body.home, vessel.journal, body.codex)
        copies.take({**paths, **stores.servers(body)}, durable=False)
        tried = trial(Stage(body, scratch, copies.stores), migrate=False)
    if changes := schema_changes(tried.before, tried.after):
        raise LychdError(
            f"Starting this code would migrate the existing database: {'; '.join(changes[:5])}.",
            "To consent, run `lychd up --migrate`, which takes a Save Point first.",
        )
