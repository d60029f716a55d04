"""Time and peak memory, and a Markdown table of them with the sizes side by side."""

import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
began = time.monotonic()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print("\\n", time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def of_program(argv: list, stdin: str = "") -> tuple[str, dict]:
    """What it printed, and what it cost."""
    argv = [sys.executable, "-c", _MEASURE, *argv]
    done = subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, text=True, check=True)
    said, _, cost = done.stdout.rstrip().rpartition("\n")
    return said, dict(zip(("wall", "cpu", "MB"), map(float, cost.split()), strict=True))


def seconds(job, *arguments) -> float:
    began = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - began


def median(job, cases) -> str:
    return spelled(statistics.median(seconds(job, case) for case in cases))


def spelled(time: float) -> str:
    if time >= 0.1:
        return f"{time:.{2 if time < 1 else 1}f} s"
    return f"{1000 * time:.{1 if time < 0.01 else 0}f} ms"


def peak(pid: int) -> str:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return f"{int(found[1]) >> 10} MB"


class Table:
    def __init__(self, title: str, sizes: list[str]) -> None:
        self._head, self._rows = [title, *sizes], defaultdict(list)

    def add(self, row: str, cell: str) -> None:
        """In the row's next column."""
        self._rows[row].append(cell)
        print(f"{row}: {cell}", file=sys.stderr, flush=True)

    def show(self) -> None:
        rows = ([name, *cells] for name, cells in self._rows.items())
        for cells in (self._head, ["---"] * len(self._head), *rows):
            print(f"| {' | '.join(cells)} |")
