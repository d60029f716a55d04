"""The Reactor's life: answer intents, tend the body, and leave when there is nothing to keep up."""

import os
import select
import signal
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from lychd import codex
from lychd.body import Body
from lychd.codex.upstream import without_credentials
from lychd.home import Home
from lychd.host.record import Hosting
from lychd.host.runner import Units
from lychd.journal import Journal
from lychd.reactor import inbox, switch, vintage
from lychd.reactor.children import Children
from lychd.reactor.intents import Intent, Receipt
from lychd.reactor.supervisor import Supervisor
from lychd.reactor.work import Switch
from lychd.records import Cycle
from lychd_base import files
from lychd_base.errors import LychdError, Unfit
from lychd_snapshots.sqlite import is_for_lack_of_room

IDLE = 2.0  # seconds between looks at the journal and the logs, when nothing rings


def serve(root: Path, renew: Callable[[], None] = lambda: None) -> None:
    """`renew` is called between switches, and may put a newer Reactor in this process."""
    home = Home(root)
    journal = Journal(home.journal_file)
    vintage.declare(home)
    hosting, log = Hosting.of(home), partial(_log, journal)
    supervisor = Supervisor(home, log, Units(home, hosting, log) if hosting else Children(log))
    with suppress(FileExistsError):
        os.mkfifo(home.control / "bell", 0o600)
    bell = os.open(home.control / "bell", os.O_RDWR | os.O_NONBLOCK)
    leaving = []
    # Under systemd, SIGTERM ends it at once and leaves the body be: a host that is shutting down
    # starts no unit, so a switch is better left to the next Reactor.
    if not hosting:
        signal.signal(signal.SIGTERM, lambda *_: leaving.append(True))  # after any switch
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(bell, warn_on_full_buffer=False)

    if _half_done(journal) or not (journal.fact("up") and supervisor.adopt(Body.of(home))):
        supervisor.stop()  # whatever a killed Reactor left
    while not leaving and home.journal_file.exists():
        renew()
        is_answered = _answer_all(home, journal, supervisor)
        if is_answered and (not journal.fact("up") or next(journal.cycles("stuck"), None)):
            break
        patience = IDLE
        if journal.fact("up") and not (supervisor.body or _half_done(journal)):
            try:
                supervisor.start(Body.of(home))
            except (LychdError, OSError) as error:
                supervisor.log("crash", f"the body could not be started: {error}")
                patience = 60
        due = supervisor.tend()
        if select.select([bell], [], [], patience if due is None else min(due, patience))[0]:
            os.read(bell, 4096)
    if supervisor.body:
        supervisor.stop()
    supervisor.runner.hold(None)


def _log(journal: Journal, name: str, text: str) -> None:
    with suppress(sqlite3.OperationalError):  # a full disk must not end the supervision
        journal.log(None, name, text)


def _answer_all(home: Home, journal: Journal, supervisor: Supervisor) -> bool:
    """False if the journal cannot be written to. The intents then wait, as after a crash."""
    try:
        for number, text in journal.unanswered():
            journal.answer(number, _answer(text, home, journal, supervisor).model_dump_json())
        inbox.sweep(journal)
    except sqlite3.OperationalError as error:
        if not is_for_lack_of_room(error):
            raise
        if _half_done(journal):
            supervisor.stop()
        return False
    return True


def _half_done(journal: Journal) -> Cycle | None:
    """The switch that may have left code and data between old and new."""
    begun = (c for c in journal.cycles("switching", "stuck") if c.step not in ("", "check"))
    return next(begun, None)


def _answer(text: str, home: Home, journal: Journal, supervisor: Supervisor) -> Receipt:
    try:
        intent = Intent.model_validate_json(text)
    except ValidationError:
        return Receipt(error="The Reactor refused an intent that is not in its schema.")
    try:
        if intent.kind == "INTENT_RESTART_VESSEL":
            switch.carry_out(Switch(home, journal, supervisor, journal.cycle(intent.cycle or 0)))
        elif intent.kind == "INTENT_START":
            _start(home, journal, supervisor, intent.fresh_codex)
        else:
            journal.set_fact("up", False)
            supervisor.stop()
            supervisor.runner.hold(None)
    except Unfit as error:
        return Receipt(error=f"{error.message}\n{error.trace}".strip(), hint=error.hint)
    except LychdError as error:
        return Receipt(error=error.message, hint=error.hint)
    except OSError as error:
        return Receipt(error=f"The Reactor failed: {error}.")
    return Receipt()


def _start(home: Home, journal: Journal, supervisor: Supervisor, fresh_codex: bool) -> None:
    if stuck := _half_done(journal):
        raise LychdError(
            f"The body stays down, since the switch of cycle {stuck.id} stopped at `{stuck.step}`.",
            "Remove the cause, then run `lychd up` again.",
        )
    if supervisor.body:
        with suppress(Unfit):
            return supervisor.await_health()
    proven = Body.of(home)
    if not fresh_codex:
        return _boot(journal, supervisor, proven)
    text = codex.read_text(home.codex_file)
    try:
        _boot(journal, supervisor, replace(proven, codex=codex.parse(text, home.codex_file)))
    except LychdError as error:
        _boot(journal, supervisor, proven)
        error.hint = (
            f"It is running with the settings that worked before ({proven.generation.codex}). "
            "Correct the Codex, then run `lychd down` and `lychd up`."
        )
        raise
    return files.write(proven.generation.codex, without_credentials(text))


def _boot(journal: Journal, supervisor: Supervisor, body: Body) -> None:
    supervisor.stop()
    try:
        supervisor.start(body)
        supervisor.await_health()
    except BaseException:
        supervisor.stop()
        raise
    journal.set_fact("up", True)
