"""What the observer costs: in a call, and with a million events. The method of docs/observer.md."""

import json
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from lychd.api import Call, Reply
from lychd.api.testing import TrialHome

TEXT = "Number {} is a message of a usual length, which says little and asks whether that will do?"


def timed(what, jobs):
    clock, processor = [], []
    for job in jobs:
        began = time.perf_counter(), time.process_time()
        job()
        clock.append(1000 * (time.perf_counter() - began[0]))
        processor.append(1000 * (time.process_time() - began[1]))
    print(
        f"{what}: median {statistics.median(clock):.2f} ms, "
        f"95% {sorted(clock)[int(0.95 * len(clock))]:.2f}; "
        f"processor time {statistics.median(processor):.2f}",
        flush=True,
    )


def command(home, *args):
    began, before = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    home.run("observe", *args)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{args[0]}: {time.monotonic() - began:.1f} s; "
        f"processor time {sum(used[:2]) - before:.1f}; "
        f"most memory so far {used.ru_maxrss >> 10} MB",
        flush=True,
    )


def main(folder, count):
    home = TrialHome(folder / "home", ["observer"])
    with (log := folder / "log.jsonl").open("w") as file:
        for n in range(count):
            row = {"id": n, "thread": f"t{n // 40}", "role": ("user", "entity")[n % 2]}
            print(json.dumps(row | {"time": 1.6e9 + n * 20, "text": TEXT.format(n)}), file=file)
    command(home, "import", log)
    history = [
        {"role": ("user", "assistant")[n % 2], "content": TEXT.format(n)} for n in range(999)
    ]
    calls = [Call("default", {"messages": history[max(0, n - 41) : n]}) for n in range(1, 999, 2)]
    reply, hook = Reply(TEXT * 5, model="small", seconds=1), home.host.call
    timed(
        "a call", [lambda c=c: hook("observer", "after_call", call=c, reply=reply) for c in calls]
    )
    timed("inventory", [lambda: hook("observer", "inventory")] * 5)
    command(home, "baseline")
    command(home, "export", folder / "out.jsonl")
    command(home, "forget", "--thread", "t0")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
