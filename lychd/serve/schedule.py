"""When the next round of work is due."""

import math
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from lychd import codex
from lychd.body import Body
from lychd.gateway.current import stamp
from lychd.home import Home
from lychd.serve import asks
from lychd.serve.rounds import Left, Orders
from lychd_base.errors import LychdError

# In seconds
TICK = 1
AFTER_BUSY, AFTER_FAILURE, AFTER_UNREACHABLE = 3, 30, 300
FIRST_RETRY, LONGEST_RETRY = 5, 900

# All that a round without a poll acts on. An entity's traffic writes much else.
_NEWS = """
    SELECT id, record FROM cycles WHERE NOT settled OR id = (SELECT max(id) FROM cycles)
    UNION ALL SELECT max(id), '' FROM requests
"""


class Schedule:
    def __init__(self, home: Home) -> None:
        self.home = home
        # It stands in, should the Codex be wrong from the start.
        self.codex = Body.of(home).codex if home.has_body else codex.Resident()
        self.mistake: LychdError | None = None
        self.codex_stamp: object = None
        self.journal_stamp: object = None
        self.news: object = None
        self.trouble = ""
        self.was_open = False
        self.next_poll = self.next_ask = self.not_before = -math.inf
        self.next_retry, self.patience = math.inf, FIRST_RETRY

    def orders(self, gateway: LychdError | None) -> Orders | None:
        """For the next round, if one is due. `gateway` is what keeps that from running."""
        if (now := time.monotonic()) < self.not_before:
            return None
        is_new_codex, settings = self._reread(), self.codex.vessel
        is_open = settings.is_open(datetime.now(UTC))
        has_opened, self.was_open = is_open and not self.was_open, is_open
        asked = now >= self.next_ask and asks.is_pending(self.home)
        poll = asked or is_new_codex or has_opened or now >= self.next_poll
        before, self.trouble = self.trouble, gateway.message if gateway else ""
        if not (self._has_news() or poll or now >= self.next_retry or self.trouble != before):
            return None
        return Orders(self.codex, self.mistake, poll, asked, is_new_codex, gateway)

    def _reread(self) -> bool:
        path, has_body = self.home.codex_file, self.home.has_body
        if (now := (stamp(path), has_body)) == self.codex_stamp:
            return False
        self.codex_stamp = now
        try:
            if not (has_body or now[0]):
                raise LychdError(f"The Codex {path} is missing or empty.", "Put it back.")
            self.codex, self.mistake = self.home.codex() if has_body else codex.resident(path), None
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

    def _has_news(self) -> bool:
        path = self.home.journal_file
        if (now := [stamp(Path(f"{path}{end}")) for end in ("", "-wal")]) == self.journal_stamp:
            return False
        self.journal_stamp, before = now, self.news
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", TICK, uri=True)) as db:
                self.news = db.execute(_NEWS).fetchall()
        except sqlite3.Error:
            return True  # the round says what is wrong
        return self.news != before
