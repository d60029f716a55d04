"""One round of the resident Vessel's work: recover, poll if it is time, and tell the Magus."""

import traceback
from dataclasses import dataclass
from enum import IntFlag

from lychd import cycle, gc
from lychd.codex import Codex, Resident
from lychd.serve import delivery, polling
from lychd.serve.outbox import Outbox
from lychd.vessel import Busy, Vessel
from lychd_base.errors import LychdError
from lychd_crypt.signatures import Unsigned
from lychd_crypt.upstream import Unreachable

WRONG_CODEX, UNREACHABLE = "the Codex is wrong", "upstream cannot be reached"
UNSIGNED, FAILING = "a release is not signed as required", "updates cannot go on"
NO_GATEWAY = "the gateway is down"
FAILURES_TOLD = 3  # one failed fetch is weather


class Left(IntFlag):
    """What a round left undone. It is the exit status of the round's process, and never odd."""

    NOTHING = 0
    BUSY = 2
    UNREACHABLE = 4
    LETTERS = 8
    FAILED = 16


@dataclass(frozen=True)
class Orders:
    codex: Resident  # the last one that was right; a whole Codex where there is a body
    mistake: LychdError | None  # what is wrong with the one there is now
    poll: bool
    asked: bool
    is_new_codex: bool
    gateway: LychdError | None  # what keeps it from running


def work(vessel: Vessel, orders: Orders) -> Left:
    outbox, left = Outbox(vessel, orders.codex), Left.NOTHING
    if orders.mistake:
        outbox.trouble(WRONG_CODEX, orders.mistake)
    else:
        outbox.note_destinations()
        outbox.mended(WRONG_CODEX)
    if orders.gateway:
        outbox.trouble(NO_GATEWAY, orders.gateway)
    else:
        outbox.mended(NO_GATEWAY)
    if orders.is_new_codex:
        _try_destinations(outbox)
    try:
        is_due = orders.poll and not orders.mistake
        if isinstance(orders.codex, Codex) and _recover(vessel) and is_due:
            _tell(outbox)  # old news does not wait for a long cycle
            gc.unattended(vessel, orders.codex.vessel.keep)
            polling.poll(vessel, orders.codex, asked=orders.asked)
            outbox.mended(UNREACHABLE, UNSIGNED, FAILING)
    except Busy:
        left = Left.BUSY
    except Unreachable as error:
        outbox.trouble(UNREACHABLE, error, tell_at=FAILURES_TOLD)
        left = Left.UNREACHABLE
    except Unsigned as error:
        outbox.trouble(UNSIGNED, error)
    except LychdError as error:
        outbox.trouble(FAILING, error)
        left = Left.FAILED
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{error!r}, at {place.filename}:{place.lineno}."
        outbox.trouble(FAILING, LychdError(message, "`lychd status` shows what runs."))
        left = Left.FAILED
    _tell(outbox)
    return left | Left.LETTERS if outbox.ledger.owed else left


def _recover(vessel: Vessel) -> bool:
    """False while an undo is stuck: only the Magus can remove the cause."""
    unsettled = vessel.journal.unsettled()
    if unsettled and unsettled.state == "stuck":
        return False
    if unsettled and unsettled.state != "awaiting-consent":
        with vessel.locked():
            cycle.recover(vessel)
    return True


def _tell(outbox: Outbox) -> None:
    outbox.collect()
    outbox.deliver()


def _try_destinations(outbox: Outbox) -> None:
    """So that a wrong URL shows now, and not on the night that it is needed."""
    for name, secret in outbox.destinations.items():
        try:
            delivery.destination(outbox.vessel.home, name, secret)
        except LychdError as error:
            outbox.trouble(f"{name} cannot be notified", error, tell_at=None)
