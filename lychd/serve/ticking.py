"""The extensions' own time, in a process apart from the gateway's."""

import time
from collections.abc import Callable
from contextlib import suppress

from lychd.entity.records import Event, Refusal
from lychd.gateway.current import Current, generation

EVERY = 2  # seconds


def run(current: Current, waking: str | None, life: str, woken: Callable[[], None]) -> int:
    """Until SIGTERM, which is sleep; or another generation, whose code needs a new process."""
    active = generation(current.home)
    try:
        if waking:
            _emit(current, Event("waking", waking))
        woken()
        while generation(current.home) == active:
            with suppress(Refusal):
                current.host().tick()
            time.sleep(EVERY)
    except KeyboardInterrupt:
        _emit(current, Event("sleep", life))
    return 0


def _emit(current: Current, event: Event) -> None:
    try:
        current.host().emit(event)
    except Refusal as refusal:  # only an update can be stopped
        current.tell(refusal.message)
