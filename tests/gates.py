"""Hold the body, or a test in the Tomb, at one place for just as long as a test needs it there."""

from contextlib import suppress

import psutil

from sites import at_boot, eventually

# The Tomb sees no file of ours, so there it is a process that is waited for.
_SLEEP = ["sleep", "3607"]
WAITING_TEST = f"def test_waits():\n    __import__('subprocess').call({_SLEEP})\n"


def _sleepers(command):
    with suppress(psutil.NoSuchProcess):
        below = psutil.Process(command.pid).children(recursive=True)
        return [one for one in below if one.cmdline() == _SLEEP]
    return []


def waiting_test(command):
    """Once the command has got to WAITING_TEST, the process whose end lets that test pass."""
    return eventually(lambda: _sleepers(command), 300)[0]


def _while_there(gate):
    return f"list(iter(lambda: time.sleep(0.02) or os.path.exists({str(gate)!r}), False))"


def starts_without(gate):
    """An edit to shop.py: live, it does not start while this file is there."""
    return at_boot(f"LIVE and {_while_there(gate)}")


def stops_without(gate):
    """Likewise, it does not stop."""
    return at_boot(
        f"import signal; signal.signal(15, lambda *_: ({_while_there(gate)}, os._exit(0)))"
    )
