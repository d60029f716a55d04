"""The extensions' own time, in a process apart from the gateway's."""

import time
from collections.abc import Callable

from lychd.entity.records import Event
from lychd.gateway.current import Current, generation

EVERY = 2  # seconds


def run(current: Current, waking: str | None, life: str, woken: Callable[[], None]) -> int:
    """Until SIGTERM, which is sleep; or another generation, whose code needs a new process."""
    active = generation(current.home)
    try:
        if waking:
            current.host().emit(Event("waking", waking))
        woken()
        while generation(current.home) == active:
            current.host().tick()
            time.sleep(EVERY)
    except KeyboardInterrupt:
        current.host().emit(Event("sleep", life))
    return 0
