"""The Vessel's part in a switch: decide it, hand it to the Reactor, and settle afterwards."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lychd import known_good, persist, reserve, stores
from lychd.body import Body
from lychd.entity import steps as entity
from lychd.host import containers
from lychd.host.record import Hosting
from lychd.reactor import client, handover, services, sessions, vintage, way_back
from lychd.reactor.intents import Intent
from lychd.records import Cycle
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError
from lychd_crypt.local import Local
from lychd_crypt.settling import Move, settle

UNBUILT = "it was preauthorized, but the build of its image did not finish"


def promote(vessel: Vessel, cycle: Cycle, consent: str) -> Cycle:
    rehearsal = cycle.rehearsal
    assert rehearsal
    cycle.migrate = rehearsal.migrates or not rehearsal.data_checked or not vessel.has_started
    # The Reactor looks at these too, but by then the candidate would no longer be waiting.
    old, new = Body.of(vessel.home), Body.of(vessel.home, cycle.generation)
    if fault := next(services.faults(new), None):
        raise LychdError(fault, "Nothing was stopped. Once it is back, run `lychd approve`.")
    if cycle.migrate:
        sessions.require_none_foreign(old, new, first=not vessel.has_started)
    return switch(vessel, cycle, consent)


def switch(vessel: Vessel, cycle: Cycle, consent: str = "magus") -> Cycle:
    """Record consent and the intent in one write: from then on the switch runs to its end."""
    journal, body = vessel.journal, Body.of(vessel.home, cycle.generation)
    if not body.codex.body.processes:
        raise LychdError(
            "The Codex does not say how to run the body.",
            f"Set `run` under [body] in {vessel.home.codex_file}.",
        )
    if body.codex.forge.container:
        _image(vessel, cycle, body)
    files.sync_file_system(vessel.home.crypt)  # jj syncs none of the commits that the cycle names
    entity.before_switch(vessel, cycle)
    if not vessel.has_started:
        cycle.handover = handover.plan(body, journal)
    paths = handover.stores(vessel.home, journal, body.codex)
    reserve.hold(vessel.home, paths if way_back.needs_copies(journal, cycle) else {})
    vintage.retire_another(vessel.home)
    if vessel.home.is_itself and cycle.kind == "rollback":  # today's Reactor may be what is wrong
        known_good.mark(vessel.home.root, body.generation.number)
    cycle.state, cycle.consent, cycle.step = "switching", consent, ""
    with journal.together():
        journal.save(cycle)
        journal.set_fact(
            "last generation", max(cycle.generation or 0, journal.fact("last generation") or 0)
        )
        client.post(journal, Intent(kind="INTENT_RESTART_VESSEL", cycle=cycle.id))
    return see_through(vessel, cycle, must_settle=False)


def _image(vessel: Vessel, cycle: Cycle, body: Body) -> None:
    """The `image` step. Consent is given, and not yet recorded: a candidate goes on waiting if
    this fails or is killed, and a first start or a rollback has not begun."""
    journal, is_update = vessel.journal, cycle.kind == "update"

    def tell(text: str) -> None:
        journal.log(cycle.id if is_update else None, "image", text)
        vessel.progress(text)

    if is_update and not cycle.needs_consent:  # or it would be left waiting for no reason
        journal.save(cycle.model_copy(update={"needs_consent": [UNBUILT]}))
    try:
        cycle.notes += ready_containers(vessel, body, tell)
    except LychdError as error:
        journal.log(cycle.id if is_update else None, "image", error.message)
        again = {
            "update": f"Cycle {cycle.id} still waits: `lychd approve` tries again, `lychd deny` "
            "drops it, and after a change to the Codex or the code, run `lychd evolve`.",
            "rollback": "Then run `lychd rollback` again.",
            "start": "Then run `lychd up` again.",
        }[cycle.kind]
        error.hint = f"{error.hint}\nNothing was stopped or changed. {again}".strip()
        raise


def ready_containers(vessel: Vessel, body: Body, tell: Callable[[str], None]) -> list[str]:
    """See that systemd can start this generation from a checked image. Returns notes."""
    from lychd.forge import image  # slow to import

    containers.require_host(vessel.home, body.codex)
    hosting = Hosting.of(vessel.home)
    assert hosting
    containers.require_reachable_data(hosting, body)
    podman = containers.podman(hosting, body)
    paths = handover.stores(vessel.home, vessel.journal, body.codex)
    notes = image.ensure(_with_todays_engine(body), {**paths, **stores.servers(body)}, tell)
    containers.require_image(hosting, body, podman)
    return notes


def _with_todays_engine(body: Body) -> Body:
    """The socket may have moved since an earlier generation was built."""
    with suppress(LychdError):  # a rollback does not depend on a sound Codex
        if (now := body.home.codex()).forge.container:
            forge = body.codex.forge.model_copy(update={"engine": now.forge.engine})
            codex = body.codex.model_copy(update={"forge": forge, "tomb": now.tomb})
            return replace(body, codex=codex)
    return body


def see_through(vessel: Vessel, cycle: Cycle, *, must_settle: bool) -> Cycle:
    """Wait for the end of a switch, whoever began it, and settle."""
    journal = vessel.journal
    if cycle.state in ("switching", "stuck"):
        intent = Intent(kind="INTENT_RESTART_VESSEL", cycle=cycle.id)
        posted = (n for n, text in journal.unanswered() if text == intent.model_dump_json())
        client.wait(
            vessel.home, journal, next(posted, 0) or client.post(journal, intent), vessel.progress
        )
        cycle = journal.cycle(cycle.id)
    try:
        _settle(vessel, cycle)
    except LychdError as error:
        if must_settle:
            raise
        cycle.notes.append(f"Local has not caught up yet: {error.message} {error.hint}")
    return cycle


def _move(local: Local, move: Move, attic: Path) -> list[str]:
    """Also mends what a jj leaves that is killed between moving HEAD and writing the files."""
    try:
        notes = settle(local, move, attic)
    except LychdError as error:
        if "working copy is stale" not in error.message:
            raise
        local.jj("workspace", "update-stale")
        notes = settle(local, move, attic)
    is_edited = local.any(f"(@ & {move.tip}+) ~ empty()")
    if is_edited and not local.jj("diff", "--name-only", "--from", move.frozen, "--to", "@"):
        local.jj("restore")  # the old files, which would pass for edits that undo the update
    return notes


def _settle(vessel: Vessel, cycle: Cycle) -> None:
    home, switched = vessel.home, cycle.state != "rolled-back"
    for name, repo in cycle.repositories.items() if switched else ():
        if repo.moves or repo.tip != repo.frozen:
            local = home.local(name, Body.of(home).codex)
            move = Move(
                repo.base,
                repo.frozen,
                repo.target,
                repo.tip,
                aside=cycle.aside,
                undoes=bool(repo.set_aside),
                fixes=bool(cycle.resolves or cycle.repairs),
            )
            cycle.notes += _move(local, move, home.snapshots / f"moved-from-{name}-{cycle.id}")
    retired = cycle.previous if switched else cycle.generation
    if retired and (strays := persist.keep_strays(home, home.generation(retired))):
        cycle.notes.append(
            f"The body wrote {len(strays)} file(s) inside generation {retired}; "
            f"they are kept in {home.kept(retired)}."
        )
    if home.is_itself:
        known_good.mark(home.root, home.active().number)
    files.sync_file_system(home.crypt)  # Local, before the journal records its new base
    entity.ended(vessel, cycle)
    cycle.settled = True
    with vessel.journal.together():
        if switched:
            vessel.set_bases({name: repo.target for name, repo in cycle.repositories.items()})
        vessel.journal.save(cycle)
        vessel.journal.log(cycle.id, cycle.state, f"generation {home.active().number} is active")
