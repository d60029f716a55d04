"""Wait for several programs at once."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
MOST = 6  # at a time; sshd begins to drop connections at ten


def side_by_side(action: Callable[[T], R], items: Iterable[T]) -> dict[T, R]:
    """Results, and the failure that is raised, are as if the items had been taken in turn.

    Unlike with an executor, an interrupted process does not wait for a program that has stalled.
    """
    order = [*items]
    pending, results = order[::-1], {}
    failures: dict[T, Exception] = {}

    def work() -> None:
        while not failures:
            try:
                item = pending.pop()
            except IndexError:
                return
            try:
                results[item] = action(item)
            except Exception as failure:
                failures[item] = failure

    helpers = [threading.Thread(target=work, daemon=True) for _ in order[1:MOST]]
    try:
        for helper in helpers:
            helper.start()
        work()
        for helper in helpers:
            helper.join()
    finally:
        pending.clear()
    if failures:
        raise failures[min(failures, key=order.index)]
    return {item: results[item] for item in order}
