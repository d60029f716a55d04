"""Run LychD beside its peers on the same updates. Prints a Markdown table."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode

PARTS = ["verdicts", "downtime", "auto_update", "sizes", "startup", "idle"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--runs", type=int, default=3, help="each figure is the median of these")
options = parser.parse_args()
print(importlib.import_module("peers.rows").HEAD)
for part in options.only:
    with tempfile.TemporaryDirectory() as scratch:
        for row in importlib.import_module(f"peers.{part}").measure(Path(scratch), options.runs):
            print(row, flush=True)
print(f"\nLoad average: {os.getloadavg()[1]:.1f}, on {len(os.sched_getaffinity(0))} cores")
