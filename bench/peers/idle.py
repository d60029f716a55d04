"""What the resident Vessel and the Reactor take while there is nothing to do."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from peers.client import medians
from peers.ledger import Upstream, call
from peers.operators import LYCHD, LychD
from peers.rows import Row

SECONDS = 8


def measure(root: Path, runs: int) -> Iterator[Row]:
    with LychD(root, Upstream(root, extensions=0, cases=1)) as lychd:
        serve = [LYCHD, "--home", lychd.home, "serve"]
        vessel = psutil.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while call(*serve, "--check", code=None).returncode or vessel.children():
                assert vessel.poll() is None  # its first round is a child
            named = ["lychd.reactor", str(lychd.home)]
            found = psutil.process_iter(["cmdline"])
            all_three = [vessel, *(p for p in found if (p.info["cmdline"] or [])[-2:] == named)]
            assert len(all_three) == 3  # with the Reactor's keeper

            def busy():  # `cpu_times` counts in steps of 10 ms
                texts = (Path(f"/proc/{p.pid}/schedstat").read_text() for p in all_three)
                return sum(int(text.split()[0]) for text in texts) / 1e9

            def run():
                before = busy()
                time.sleep(SECONDS)
                resident = sum(process.memory_info().rss for process in all_three)
                return resident / 1e6, 100 * (busy() - before) / SECONDS

            memory, share = medians(runs, run)
        finally:
            vessel.terminate()
            vessel.wait()
    yield Row("idle Vessel and Reactor, resident memory", memory, "the limit", 120, 1, "MB")
    yield Row("idle Vessel and Reactor, share of a core", share, "the limit", 0.1, 1, "%")
