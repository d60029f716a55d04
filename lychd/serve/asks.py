"""The body's way to ask for a cycle. Whatever it leaves there is never opened or followed."""

import stat
from contextlib import suppress

from lychd.home import Home


def is_pending(home: Home) -> bool:
    try:
        return stat.S_ISREG(home.ask.lstat().st_mode)
    except OSError:
        return False


def take(home: Home) -> None:
    with suppress(OSError):  # if the body keeps it there, it is only heard again in its turn
        home.ask.unlink()
