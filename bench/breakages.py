"""Run `lychd mend` on published plugins that a release of their core broke. Prints a table."""

import argparse
import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from uv import find_uv_bin

from lychd_base import files


def uv(*args):
    subprocess.run([find_uv_bin(), "--quiet", *args], check=True)


def build(case, root):
    """Both environments, without the plugin, and the plugin's own files. Kept between runs."""
    if (root / "built").exists():
        return
    files.remove(root)
    for side in ("old", "new"):
        pins = [f"{case['core']}=={case[side]}", *case[f"other_pins_{side}"].split()]
        uv("venv", "--python", sys.executable, root / side)
        uv("pip", "install", "--no-deps", "--python", root / side, *pins)
    plugin = f"{case['plugin']}=={case['plugin_version']}"
    uv("pip", "install", "--no-deps", "--python", root / "old", "--target", root / "plugin", plugin)
    (root / "built").touch()


def passes(probe, venv, folder):
    argv = [venv / "bin/python", "-B", "-c", probe]
    return subprocess.run(argv, cwd=folder, capture_output=True).returncode == 0


def measure(case, root):
    folder, old, new, probe = root / "mended", root / "old", root / "new", case["probe"]
    files.remove(folder)
    shutil.copytree(root / "plugin", folder)
    if not passes(probe, old, folder) or passes(probe, new, folder):
        sys.exit(f"{case['id']}: the probe must pass with the old core and fail with the new.")
    before, began = files.tree_digests(folder), time.perf_counter()
    check = shlex.join(["python", "-c", probe])
    mend = ["mend", folder, "--old", old, "--new", new, "--check", check, "--json"]
    done = subprocess.run([sys.executable, "-m", "lychd", *mend], capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"{case['id']}: {done.stderr}")
    seconds, report = time.perf_counter() - began, json.loads(done.stdout)
    (root / "report.json").write_text(done.stdout)
    works, claimed = passes(probe, new, folder), done.returncode == 0
    untouched = files.tree_digests(folder) == before
    return {
        "detected": bool(report["breaks"]),
        "repaired": claimed and works,
        "false claim": not works if claimed else not untouched,
        "breaks": len(report["breaks"]),
        "left": len(report["left"]),
        "seconds": round(seconds, 1),
    }


def main(table, work):
    with table.open(newline="") as file:
        cases = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    rows = []
    for case in cases:
        build(case, work / case["id"])
        rows.append(row := measure(case, work / case["id"]))
        if len(rows) == 1:
            print("| case |", " | ".join(row), "|\n|" + " --- |" * (len(row) + 1))
        print(f"| {case['id']} |", " | ".join(map(str, row.values())), "|", flush=True)
    totals = (f"{sum(row[column] for row in rows):g}" for column in rows[0])
    print(f"| all {len(rows)} |", " | ".join(totals), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a table like more_breakages.tsv")
    parser.add_argument("work", type=Path, nargs="?", help="where to keep the environments")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.cases, Path(os.path.abspath(options.work or scratch)))
