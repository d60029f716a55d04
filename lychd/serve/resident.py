"""The resident Vessel's life: watch the clock and a few files, and start a round when due."""

import math
import os
import select
import signal
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from lychd.body import Body
from lychd.home import Home
from lychd.host import notify
from lychd.serve import asks, check, outbox, rounds
from lychd.serve.rounds import Left, Orders
from lychd.serve.worker import CRASHED, Worker
from lychd.vessel import Vessel
from lychd_base import files
from lychd_base.errors import LychdError

# In seconds
TICK = 1
AFTER_BUSY, AFTER_FAILURE, AFTER_UNREACHABLE = 3, 30, 300
FIRST_RETRY, LONGEST_RETRY = 5, 900


class Schedule:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.codex = Body.of(home).codex  # stands in, should the Codex be wrong from the start
        self.mistake: LychdError | None = None
        self.codex_stamp: object = None
        self.journal_stamp: object = None
        self.was_open = False
        self.next_poll = self.next_ask = self.not_before = -math.inf
        self.next_retry, self.patience = math.inf, FIRST_RETRY

    def orders(self) -> Orders | None:
        """For the next round, if one is due."""
        if (now := time.monotonic()) < self.not_before:
            return None
        is_new_codex, settings = self._reread(), self.codex.vessel
        is_open = settings.is_open(datetime.now(UTC))
        has_opened, self.was_open = is_open and not self.was_open, is_open
        asked = now >= self.next_ask and asks.is_pending(self.home)
        poll = asked or is_new_codex or has_opened or now >= self.next_poll
        stamp = [_stamp(Path(f"{self.home.journal_file}{end}")) for end in ("", "-wal")]
        if not (poll or now >= self.next_retry or stamp != self.journal_stamp):
            return None
        self.journal_stamp = stamp
        return Orders(self.codex, self.mistake, poll, asked, is_new_codex)

    def _reread(self) -> bool:
        if (stamp := [_stamp(self.home.codex_file)]) == self.codex_stamp:
            return False
        self.codex_stamp = stamp
        try:
            self.codex, self.mistake = self.home.codex(), None
        except LychdError as error:
            self.mistake = error
        return True

    def ended(self, orders: Orders, status: int) -> None:
        now, settings = time.monotonic(), self.codex.vessel
        has_died = status < 0 or status % 2
        left = Left.NOTHING if has_died else Left(status)
        pause = AFTER_BUSY if Left.BUSY in left or has_died else TICK / 2
        # A round that fails may write to the journal, which would start the next one at once.
        self.not_before = now + (AFTER_FAILURE if Left.FAILED in left else pause)
        if Left.BUSY in left:  # the same orders again: the other command may die without a word
            self.next_retry, self.next_poll = now, now if orders.poll else self.next_poll
            return
        if orders.poll:
            soon = AFTER_UNREACHABLE if Left.UNREACHABLE in left else math.inf
            self.next_poll = now + min(settings.poll, soon)
        if orders.asked:
            self.next_ask = now + settings.ask_every
        if Left.LETTERS in left or has_died:
            self.next_retry = now + self.patience
            self.patience = min(2 * self.patience, LONGEST_RETRY)
        else:
            self.next_retry, self.patience = math.inf, FIRST_RETRY


def _stamp(path: Path) -> object:
    """Changes when the file does. An empty log, which a mere reader makes, counts as none."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None


def serve(home: Home, log: Callable[[str], None]) -> None:
    """Until SIGTERM. It needs the home's lock only within a round, so it starts during a switch."""
    with closing(Vessel(home).journal) as journal:  # SQLite's connections do not survive a fork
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
        notify.ready()
        log(f"serving {home.root}")
        while True:
            if not worker and (orders := schedule.orders()):
                work = partial(_round, home, log, orders)
                worker = Worker(work, [held.fileno(), listener.fileno()])
            watched = [leaving, listener.fileno(), *([worker.fileno()] if worker else [])]
            ready = select.select(watched, [], [], TICK)[0]
            if leaving in ready:
                break
            if listener.fileno() in ready:
                check.answer(listener, is_well=status != CRASHED)
            if worker and orders and worker.fileno() in ready:
                if (status := worker.result()) < 0:
                    log(f"a round was ended by signal {-status}; the next one recovers")
                schedule.ended(orders, status)
                worker = None
        listener.close()
        if worker:
            worker.stop()


def _round(home: Home, log: Callable[[str], None], orders: Orders) -> int:
    vessel = Vessel(home, log)
    with closing(vessel.journal), vessel.resident():
        return rounds.work(vessel, orders)
