"""The Vessel's side of the Reactor: post an intent, see that a Reactor runs, await the receipt."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from lychd.home import Home
from lychd.host import systemctl
from lychd.host.record import Hosting
from lychd.journal import Journal
from lychd.reactor import inbox, processes
from lychd.reactor.intents import Intent, Receipt
from lychd_base import files, tools
from lychd_base.errors import LychdError
from lychd_base.programs import spawn

MOST_STARTS = 5


def is_running(home: Home) -> bool:
    if held := files.lock(home.control / "reactor.lock", wait=False):
        held.close()
    return not held


def await_gone(home: Home) -> None:
    held = files.lock(home.control / "reactor.lock", wait=True)
    assert held
    held.close()


def summon(home: Home) -> bool:
    """Wake the Reactor, or start one, which is then told by the result."""
    tools.bwrap()  # if it has to be fetched, here is where the operator can see it
    if not (held := files.lock(home.control / "reactor.lock", wait=False)):
        with suppress(OSError):  # it also looks by itself, every few seconds
            bell = os.open(home.control / "bell", os.O_WRONLY | os.O_NONBLOCK)
            os.write(bell, b".")
            os.close(bell)
        return False
    if processes.is_within(home):  # a Reactor born here would end with the body that it stops
        held.close()
        time.sleep(1)  # in which its keeper, or systemd, brings it back
        return True
    home.logs.mkdir(exist_ok=True)
    if hosting := Hosting.of(home):  # the path unit does this too, but tells nobody of a failure
        held.close()
        try:
            systemctl.call(hosting, "start", hosting.reactor)
        except LychdError as error:
            error.hint += " `lychd host install` repairs the units; then run `lychd up`."
            raise
        return True
    with held, (home.logs / "lychd-reactor.log").open("ab") as log:
        argv = [sys.executable, "-P", "-m", "lychd.reactor", str(home.root)]
        lock = [held.fileno()]  # the Reactor inherits it, and holds it for as long as it lives
        spawn(argv, env=os.environ, stdout=log, stderr=log, pass_fds=lock).wait()
    return True


def post(journal: Journal, intent: Intent) -> int:
    with journal.together():
        number = journal.post(intent.model_dump_json())
        inbox.add(journal, number)
    return number


def wait(home: Home, journal: Journal, intent: int, progress: Callable[[str], None]) -> None:
    """Pass on what the Reactor reports until it answers; its failure is raised."""
    seen = journal.last_event()
    starts, has_room = int(summon(home)), True
    while True:
        answer = journal.receipt(intent)
        for event in journal.events(after=seen):
            progress(event["text"])
            seen = event["id"]
        if answer:
            break
        if has_room and not (has_room := shutil.disk_usage(home.root).free > 0):
            progress(f"the disk of {home.root} is full; if nothing follows, free some space")
        if not is_running(home) and not journal.receipt(intent):
            starts += summon(home)
        if starts > MOST_STARTS:
            hosting = Hosting.of(home)
            log = f"the log of {hosting.reactor}" if hosting else home.logs / "lychd-reactor.log"
            raise LychdError(
                "The Reactor keeps failing.", f"See {log}; `lychd up` goes on from where it was."
            )
        time.sleep(0.02)
    receipt = Receipt.model_validate_json(answer)
    if receipt.error:
        raise LychdError(receipt.error, receipt.hint)
