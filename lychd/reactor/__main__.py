"""Start the Reactor apart from its caller, under a keeper that replaces it if it is killed."""

import os
import signal
import sys
import time
import traceback
from pathlib import Path

from lychd import known_good

MOST_QUICK_DEATHS = 5
KEPT = "LYCHD_KEPT"  # tells a newer LychD that it takes over as the keeper's child


def keep(root: Path) -> None:
    quick_deaths = 0
    while quick_deaths < MOST_QUICK_DEATHS:
        born = time.monotonic()
        if not (child := os.fork()):
            _serve(root, may_renew=quick_deaths < 2)  # or else a newer one keeps failing
        signal.signal(signal.SIGTERM, lambda *_, child=child: os.kill(child, signal.SIGTERM))
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, -signal.SIGTERM):
            return
        quick_deaths = quick_deaths + 1 if time.monotonic() - born < 10 else 0


def _serve(root: Path, *, may_renew: bool = True) -> None:
    def renew() -> None:
        if may_renew:
            known_good.renew(root, {KEPT: "1"})

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        renew()
        from lychd.reactor.loop import serve  # here, so that the keeper stays small

        serve(root, renew)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    if os.environ.pop(KEPT, None):
        _serve(Path(sys.argv[1]))
    elif not os.fork():
        os.setsid()
        keep(Path(sys.argv[1]))
