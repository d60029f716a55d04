"""The Reactor as a service, with systemd as its keeper."""

import os
import sys
from pathlib import Path

from lychd import known_good
from lychd.home import Home
from lychd.host.notify import ready
from lychd.reactor.loop import serve
from lychd_base import files

if __name__ == "__main__":
    home = Home(Path(sys.argv[1]).resolve())
    known_good.renew(home.root)
    lock = files.lock(home.control / "reactor.lock", wait=True)
    ready()
    serve(home.root, lambda: known_good.renew(home.root))
    os._exit(0)  # lock in hand: whoever finds it free must find the service ended, too
