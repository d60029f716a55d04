"""Each round runs in a process of its own, as the gateway and the extensions do.

So the resident one always answers, can leave at any moment, and keeps none of a cycle's memory.
"""

import ctypes
import os
import select
import signal
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn

PATIENCE = 8  # seconds to tidy up; what is left then, the next start recovers
CRASHED = 1  # the exit status after an exception
_PR_SET_PDEATHSIG = 1
_ENDINGS = {signal.SIGTERM, signal.SIGINT}


class Worker:
    def __init__(self, work: Callable[[], int], not_inherited: Iterable[int]) -> None:
        self._ended, alive = os.pipe()  # readable once the process is gone
        signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)  # until it has handlers of its own
        self._pid = os.fork()
        if not self._pid:
            _live(work, not_inherited)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        os.close(alive)

    def fileno(self) -> int:
        return self._ended

    def result(self) -> int:
        """Its exit status. Whatever it left running ends with it; the Reactor stands apart."""
        os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOWAIT)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGTERM)
        os.close(self._ended)
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])

    @property
    def has_ended(self) -> bool:
        return bool(select.select([self], [], [], 0)[0])

    def terminate(self) -> None:
        os.kill(self._pid, signal.SIGTERM)

    def await_end(self, patience: float = PATIENCE) -> None:
        if not select.select([self], [], [], patience)[0]:
            os.kill(self._pid, signal.SIGKILL)
        self.result()


def _live(work: Callable[[], int], not_inherited: Iterable[int]) -> NoReturn:
    status = CRASHED
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        os.setsid()  # without a terminal, nothing can prompt
        sys.stdin = open(os.devnull)  # noqa: SIM115
        signal.set_wakeup_fd(-1)
        for descriptor in not_inherited:
            os.close(descriptor)
        signal.signal(signal.SIGTERM, _interrupt)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        status = work()
    except KeyboardInterrupt:
        status = 128 + signal.SIGTERM
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # a second one must not cut the tidying short
    raise KeyboardInterrupt
