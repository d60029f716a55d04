"""The Reactor's life: answer intents, tend the body, and leave when there is nothing to keep up."""

import os
import select
import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from lychd import codex
from lychd.body import Body
from lychd.home import Home
from lychd.journal import Journal
from lychd.reactor import switch
from lychd.reactor.intents import Intent, Receipt
from lychd.reactor.supervisor import Supervisor
from lychd.reactor.work import Switch
from lychd_base import files
from lychd_base.errors import LychdError, Unfit

IDLE = 2.0  # seconds between looks at the journal and the logs, when nothing rings


def serve(root: Path) -> None:
    home = Home(root)
    journal = Journal(home.journal_file)
    supervisor = Supervisor(home, lambda name, text: journal.log(None, name, text))
    with suppress(FileExistsError):
        os.mkfifo(home.control / "bell", 0o600)
    bell = os.open(home.control / "bell", os.O_RDWR | os.O_NONBLOCK)
    leaving = []
    signal.signal(signal.SIGTERM, lambda *_: leaving.append(True))  # a switch still runs to its end
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)

    supervisor.stop()  # whatever a killed Reactor left
    while not leaving and home.journal_file.exists():
        for number, text in journal.unanswered():
            journal.answer(number, _answer(text, home, journal, supervisor).model_dump_json())
        if not journal.fact("up") or next(journal.cycles("stuck"), None):
            break
        patience = IDLE
        if not supervisor.body:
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
            supervisor.sockets.clear()
    except Unfit as error:
        return Receipt(error=f"{error.message}\n{error.trace}".strip(), hint=error.hint)
    except LychdError as error:
        return Receipt(error=error.message, hint=error.hint)
    except OSError as error:
        return Receipt(error=f"The Reactor failed: {error}.")
    return Receipt()


def _start(home: Home, journal: Journal, supervisor: Supervisor, fresh_codex: bool) -> None:
    if stuck := next(journal.cycles("stuck"), None):  # code and data may be half way back
        raise LychdError(
            f"The body stays down, since undoing cycle {stuck.id} failed at `{stuck.step}`.",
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
    return files.write(proven.generation.codex, text)


def _boot(journal: Journal, supervisor: Supervisor, body: Body) -> None:
    supervisor.stop()
    try:
        supervisor.start(body)
        supervisor.await_health()
    except BaseException:
        supervisor.stop()
        raise
    journal.set_fact("up", True)
