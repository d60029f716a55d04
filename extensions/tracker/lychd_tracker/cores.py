"""Work that numpy or the sentence model does without Python's lock, on several cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """In their order. Each is done by itself, so the number of cores changes no result."""
    if len(items) < 2:
        return [*map(work, items)]
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        return [*pool.map(work, items)]
