"""Read a job's output within the limits of time and size, whichever back end runs it."""

import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from lychd_base.errors import LychdError
from lychd_tomb.inside.enter import ENTERED
from lychd_tomb.inside.usage import CUT_OFF, notice
from lychd_tomb.job import Ended
from lychd_tomb.pools import ended_with_its_pool

OUTPUT_LIMIT = 256 << 20
OUTPUT_KEPT = 32 << 10


def not_started(why: str, hint: str) -> LychdError:
    return LychdError(f"The Tomb (sandbox) could not start, so nothing was run: {why}", hint)


def collect(
    chunks: Iterable[bytes],
    timeout: float,
    *,
    kill: Callable[[], object],
    finish: Callable[[str], Ended],
    hint: str,
    watch: Callable[[Callable[[float], bool]], str | None] = lambda has_ended: None,
) -> Ended:
    """`chunks` ends when the last process inside has gone; `finish` then adds the exit status.

    `watch` runs beside the job once that has entered, and returns any other limit that it passes.
    """
    head, tail, total = b"", b"", 0
    limits_hit: list[str] = []

    def cut(limit: str) -> None:
        limits_hit.append(limit)
        kill()

    def guard() -> None:
        entered.wait()
        if limit := watch(ended.wait):
            cut(limit)

    entered, ended = threading.Event(), threading.Event()
    timer = threading.Timer(timeout, cut, [f"{timeout:g} s"])
    threads = [timer, threading.Thread(target=guard)]
    for thread in threads:
        thread.start()
    try:
        with ExitStack() as running:
            for chunk in chunks:
                head += chunk[: len(ENTERED) - len(head)]
                if head == ENTERED and not entered.is_set():
                    entered.set()
                    # No sooner: a sandbox that is killed as it starts can leave its job behind.
                    running.enter_context(ended_with_its_pool(kill))
                tail, total = (tail + chunk)[-OUTPUT_KEPT:], total + len(chunk)
                if total > OUTPUT_LIMIT and not limits_hit:
                    cut(f"{OUTPUT_LIMIT >> 20} MiB of output")
    finally:
        timer.cancel()
        ended.set()
        entered.set()
        for thread in threads:
            thread.join()
    output = tail.removeprefix(ENTERED).decode(errors="replace")
    if limits_hit:
        return Ended(CUT_OFF, output + notice(limits_hit[0]))
    if head != ENTERED:
        raise not_started(output.strip(), hint)
    return finish(output)
