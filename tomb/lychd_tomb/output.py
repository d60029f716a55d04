"""Read a job's output within the limits of time and size, whichever back end runs it."""

import threading
from collections.abc import Callable, Iterable

from lychd_base.errors import LychdError
from lychd_tomb.inside.enter import ENTERED
from lychd_tomb.job import Ended

OUTPUT_LIMIT = 256 << 20
OUTPUT_KEPT = 32 << 10
CUT_OFF = 124  # the exit status that `timeout` gives


def not_started(why: str, hint: str) -> LychdError:
    return LychdError(f"The Tomb (sandbox) could not start, so nothing was run: {why}", hint)


def collect(
    chunks: Iterable[bytes],
    timeout: float,
    *,
    kill: Callable[[], object],
    finish: Callable[[str], Ended],
    hint: str,
) -> Ended:
    """`chunks` ends when the last process inside has gone; `finish` then adds the exit status."""
    head, tail, total = b"", b"", 0
    limits_hit: list[str] = []

    def cut(limit: str) -> None:
        limits_hit.append(limit)
        kill()

    timer = threading.Timer(timeout, cut, [f"{timeout:g} s"])
    timer.start()
    try:
        for chunk in chunks:
            head += chunk[: len(ENTERED) - len(head)]
            tail, total = (tail + chunk)[-OUTPUT_KEPT:], total + len(chunk)
            if total > OUTPUT_LIMIT and not limits_hit:
                cut(f"{OUTPUT_LIMIT >> 20} MiB of output")
    finally:
        timer.cancel()
        timer.join()
    output = tail.removeprefix(ENTERED).decode(errors="replace")
    if limits_hit:
        return Ended(CUT_OFF, f"{output}\nThe Tomb cut this off after {limits_hit[0]}.")
    if head != ENTERED:
        raise not_started(output.strip(), hint)
    return finish(output)
