"""Run jobs side by side, and end those that nobody waits for any more."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal

_worker = threading.local()


class Pool(ThreadPoolExecutor):
    """Leaving its block kills the jobs that still run in it."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers, initializer=setattr, initargs=(_worker, "pool", self))
        self.kills: list[Callable[[], object]] = []
        self.is_left = False

    def __exit__(self, *_: object) -> Literal[False]:
        self.shutdown(wait=False, cancel_futures=True)
        self.is_left = True
        for kill in [*self.kills]:
            kill()
        self.shutdown()
        return False


@contextmanager
def ended_with_its_pool(kill: Callable[[], object]) -> Iterator[None]:
    """Around a job that has started. A job that is killed so gives no result."""
    pool: Pool | None = getattr(_worker, "pool", None)
    if pool is None:
        yield
        return
    pool.kills.append(kill)
    try:
        if pool.is_left:
            kill()
        yield
    finally:
        pool.kills.remove(kill)
    if pool.is_left:
        raise CancelledError
