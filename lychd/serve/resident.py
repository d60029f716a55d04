"""The resident Vessel's life: watch the clock and a few files, and start a round when due."""

import os
import select
import signal
from collections.abc import Callable
from contextlib import closing
from functools import partial

from lychd import codex
from lychd.home import Home
from lychd.host import notify
from lychd.journal import Journal
from lychd.serve import address, check, outbox, rounds
from lychd.serve.hosting import Hosting
from lychd.serve.rounds import Orders
from lychd.serve.schedule import TICK, Schedule
from lychd.serve.worker import CRASHED, Worker
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError


class Bodiless(Vessel):
    """Of a home where only entities live."""

    def __init__(self, home: Home, progress: Callable[[str], None]) -> None:
        self.home, self.progress, self.journal = home, progress, Journal(home.journal_file)


def serve(home: Home, log: Callable[[str], None]) -> None:
    """Until SIGTERM. It needs the home's lock only within a round, so it starts during a switch."""
    is_bodiless = not home.has_body and address.is_fixed(codex.resident(home.codex_file))
    # SQLite's connections do not survive a fork.
    with closing((Bodiless if is_bodiless else Vessel)(home, log).journal) as journal:
        outbox.begin(journal)
    if not (held := files.lock(home.control / "serve.lock", wait=False)):
        raise LychdError(
            f"A resident Vessel runs in {home.root} already.", "`lychd serve --check` asks it."
        )
    leaving, bell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(bell)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    schedule, worker, orders, status = Schedule(home), None, None, 0
    with held, check.listening(home) as listener:
        hosting = Hosting(home, log, [held.fileno(), listener.fileno()])
        hosting.tend()
        # A LychD whose gateway cannot start must not pass for healthy meanwhile.
        while hosting.is_starting and leaving not in _ready([leaving, *hosting.watched]):
            hosting.tend()
        notify.ready()
        log(f"serving {home.root}")
        while True:
            if not worker and (orders := schedule.orders(hosting.trouble)):
                worker = Worker(partial(_round, home, log, orders), hosting.private)
            working = [worker.fileno()] if worker else []
            if leaving in (
                ready := _ready([leaving, listener.fileno(), *working, *hosting.watched])
            ):
                break
            hosting.tend()
            if listener.fileno() in ready:
                check.answer(listener, is_well=status != CRASHED and hosting.is_well)
            if worker and orders and worker.has_ended:
                if (status := worker.result()) < 0:
                    log(f"a round was ended by signal {-status}; the next one recovers")
                schedule.ended(orders, status)
                worker = None
        listener.close()
        hosting.terminate()
        if worker:
            worker.terminate()
            worker.await_end()
        hosting.wait()


def _ready(watched: list[int]) -> list[int]:
    return select.select(watched, [], [], TICK)[0]


def _round(home: Home, log: Callable[[str], None], orders: Orders) -> int:
    vessel = (Vessel if isinstance(orders.codex, codex.Codex) else Bodiless)(home, log)
    with closing(vessel.journal), vessel.resident():
        return rounds.work(vessel, orders)
