"""Merge real conflicts and compare with what the maintainers committed. Prints a Markdown table.

A result is equal when its syntax tree is theirs, with adjacent imports taken as a set.
"""

import argparse
import ast
import csv
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from itertools import groupby
from pathlib import Path

from mine_conflicts import COLUMNS, git

from lychd.smith.merge import merge
from lychd_crypt import vcs


def shape(node):
    if isinstance(node, ast.AST):
        return type(node).__name__, [shape(value) for _, value in ast.iter_fields(node)]
    if not isinstance(node, list):
        return repr(node)
    found = []
    for imports, group in groupby(node, lambda item: isinstance(item, ast.Import | ast.ImportFrom)):
        run = list(group)
        found += [imported(run)] if imports else map(shape, run)
    return found


def imported(statements):
    return {
        (getattr(one, "level", None), getattr(one, "module", None), alias.name, alias.asname)
        for one in statements
        for alias in one.names
    }


def verdict(result, resolved):
    if result is None:
        return "declined"
    try:
        return "equal" if shape(ast.parse(result)) == shape(ast.parse(resolved)) else "different"
    except SyntaxError:
        return "unparsable"


# Each tool prepares a case and returns the call to time, which gives the result or None.


def in_process(blobs, path, folder):
    def call():
        merged = merge(*(blob.decode(errors="surrogateescape") for blob in blobs), path)
        return None if merged.conflicts else merged.text.encode(errors="surrogateescape")

    return call


def command(argv, blobs, folder):
    for name, blob in zip(("base", "ours", "theirs"), blobs, strict=True):
        (folder / name).write_bytes(blob)

    def call():
        done = subprocess.run(argv, cwd=folder, capture_output=True)
        return None if done.returncode else done.stdout

    return call


def lychd_merge(blobs, path, folder):
    argv = [sys.executable, "-m", "lychd", "merge", "base", "ours", "theirs", "--path", path]
    return command(argv, blobs, folder)


def git_merge(blobs, path, folder):
    return command(["git", "merge-file", "--stdout", "ours", "base", "theirs"], blobs, folder)


def jj_words(blobs, path, folder):
    work = folder / "work"
    work.mkdir()

    def jj(*args):
        return vcs.jj(work, "--config=merge.hunk-level=word", *args, state=folder)

    jj("git", "init")
    for blob, step in zip(blobs, (["new"], ["new", "@-"], ["status"]), strict=True):
        (work / "file.py").write_bytes(blob)
        jj(*step)

    def call():
        jj("new", "children(@-)")
        result = (work / "file.py").read_bytes()
        return None if b"<<<<<<< " in result else result

    return call


def read_cases(listing, clones):
    with listing.open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            blobs = [git(clones, row["repo"], "cat-file", "blob", row[at]) for at in COLUMNS[3:]]
            if not any(blobs):
                sys.exit(f"{row['repo']} is not in {clones}, or lacks {row['merge_commit']}.")
            yield row["path"], blobs


def measure(label, tool, cases):
    counts, times = Counter(), []
    for path, (*blobs, resolved) in cases:
        with tempfile.TemporaryDirectory() as folder:
            call = tool(blobs, path, Path(folder))
            began = time.perf_counter()
            result = call()
            times.append(1000 * (time.perf_counter() - began))
        counts[verdict(result, resolved)] += 1
    precision = counts["equal"] / max(1, len(cases) - counts["declined"])
    cells = [label, counts["equal"], counts["different"], counts["declined"], f"{precision:.1%}"]
    cells += [counts["unparsable"], f"{statistics.median(times):.0f}"]
    cells += [f"{sorted(times)[int(0.95 * len(times))]:.0f}"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a list such as mine_conflicts.py prints")
    parser.add_argument("clones", type=Path, help="a folder that holds OWNER+NAME/repo")
    parser.add_argument("--peers", action="store_true", help="also time the three commands")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    loaded = list(read_cases(options.cases, options.clones))
    print(f"{len(loaded)} files\n")
    print("| | equal | different | declined | precision | unparsable | median ms | p95 ms |")
    print("| --- " * 8 + "|")
    measure("LychD, in process", in_process, loaded)
    if options.peers:
        measure("`lychd merge`", lychd_merge, loaded)
        measure("`git merge-file`", git_merge, loaded)
        measure("`jj new`, word level", jj_words, loaded)
