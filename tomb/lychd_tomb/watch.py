"""Tell whether a job opened a file at all, through inotify."""

import ctypes
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

IN_OPEN, IN_ISDIR = 0x20, 0x40000000
_EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name


@contextmanager
def watching(paths: Iterable[Path]) -> Iterator[Callable[[], bool]]:
    """Yield a test: was one of the paths, or a file directly in one, opened since?

    Where the host has no watches to spare the answer is no, which is the cautious one.
    """
    libc = ctypes.CDLL(None)
    descriptor = libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
    if descriptor < 0:
        yield lambda: False
        return
    try:
        for path in paths:
            libc.inotify_add_watch(descriptor, os.fsencode(path), IN_OPEN)
        yield lambda: _saw_a_file(descriptor)
    finally:
        os.close(descriptor)


def _saw_a_file(descriptor: int) -> bool:
    """Folders do not count, since LychD itself lists them on the way in."""
    with suppress(BlockingIOError):
        while events := os.read(descriptor, 1 << 16):
            while events:
                _, mask, _, length = _EVENT.unpack_from(events)
                if mask & IN_OPEN and not mask & IN_ISDIR:
                    return True
                events = events[_EVENT.size + length :]
    return False
