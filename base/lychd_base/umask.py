"""Some files must be readable by all and writable by their owner alone, whatever the umask."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def usual() -> Iterator[None]:
    before = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(before)
