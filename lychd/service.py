"""Start and stop the body."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

from lychd import first_start, switching
from lychd.body import Body
from lychd.codex import Codex
from lychd.cycle import recover
from lychd.home import Home
from lychd.host import containers
from lychd.host.record import Hosting
from lychd.reactor import client
from lychd.reactor.intents import Intent
from lychd.vessel import Busy, Vessel
from lychd_base.errors import LychdError


def up(vessel: Vessel, *, migrate: bool = False) -> list[str]:
    """Return once the body is healthy, with anything that the operator should know."""
    home = vessel.home
    codex = home.codex()
    try:
        with vessel.locked() if vessel.has_started else in_turn(vessel):
            recover(vessel, must_settle=False)  # the service does not depend on Local
            is_empty = first_start.lacks_database(Body.of(home)) and not vessel.journal.fact("up")
            if not vessel.has_started or is_empty:
                first_start.start(vessel, migrate)
                return []
    except Busy:  # the Reactor takes intents in turn, so this one waits for any switch
        if not vessel.has_started:
            raise
    if migrate:
        raise LychdError("--migrate is only for the first start.", "`lychd evolve` migrates.")
    notes = _image_again(vessel)
    ask(vessel, Intent(kind="INTENT_START", fresh_codex=_may_apply(vessel, codex)))
    running = Body.of(home).codex
    if (codex.build_digest, codex.run_digest) != (running.build_digest, running.run_digest):
        notes += ["It runs with earlier settings than the Codex has: `lychd evolve` applies those."]
    return [*notes, *outside_its_container(vessel.home, codex)]


def outside_its_container(home: Home, codex: Codex) -> list[str]:
    """A generation keeps its own settings, so one from before `container` runs on the host."""
    if not codex.forge.container or Body.of(home).codex.forge.container:
        return []
    first = "" if Hosting.of(home) else "`lychd host install` and "
    return [f"This generation does NOT run in a container. For one, run {first}`lychd evolve`."]


def _image_again(vessel: Vessel) -> list[str]:
    """The image may have been deleted. One that is there needs no engine's socket to start."""
    body, hosting = Body.of(vessel.home), Hosting.of(vessel.home)
    containers.require_host(vessel.home, body.codex)
    if not (hosting and body.codex.forge.container) or containers.can_start(hosting, body):
        return []
    with in_turn(vessel):
        body = Body.of(vessel.home)  # a switch may have ended meanwhile
        is_needed = body.codex.forge.container
        return switching.ready_containers(vessel, body, vessel.progress) if is_needed else []


@contextmanager
def in_turn(vessel: Vessel) -> Iterator[None]:
    """Hold the home's lock. Under systemd wait for it: the resident Vessel takes it unasked."""
    with ExitStack() as stack:
        for attempt in count():
            try:
                stack.enter_context(vessel.locked())
                break
            except Busy:
                if not Hosting.of(vessel.home):
                    raise
            if not attempt:
                vessel.progress("waiting for another lychd command, or the resident Vessel")
            time.sleep(0.1)
        yield


def _may_apply(vessel: Vessel, codex: Codex) -> bool:
    """Not if it needs a build, nor if a cycle has taken it on: that may have been turned down."""
    proven = Body.of(vessel.home).codex
    if codex.build_digest != proven.build_digest:
        return False
    if codex.run_digest == proven.run_digest:
        return codex.body != proven.body  # a time-out, or the like
    return not any(cycle.settings == codex.run_digest for cycle in vessel.journal.cycles())


def down(vessel: Vessel) -> None:
    ask(vessel, Intent(kind="INTENT_STOP"))
    catch_up(vessel)


def catch_up(vessel: Vessel) -> None:
    """Settle what a dead command left, if that needs no waiting."""
    cycle = vessel.journal.unsettled()
    if cycle and cycle.state != "awaiting-consent":
        with suppress(Busy), vessel.locked():
            recover(vessel, wait=False, must_settle=False)


def ask(vessel: Vessel, intent: Intent) -> None:
    client.wait(vessel.home, vessel.journal, client.post(vessel.journal, intent), vessel.progress)
