"""List the Python files that conflicted in a clone's merges, as input for conflicts.py."""

import argparse
import ast
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

COLUMNS = ["repo", "merge_commit", "path", "base_blob", "ours_blob", "theirs_blob", "resolved_blob"]


def git(clones, repo, *args, **env):
    argv = ["git", "-C", clones / repo.replace("/", "+") / "repo", *args]
    return subprocess.run(argv, capture_output=True, env=os.environ | env).stdout


def mine(clones, repo, scratch):
    def words(*args, **env):
        return os.fsdecode(git(clones, repo, *args, **env)).splitlines()

    def parses(blob):
        try:
            return bool(ast.parse(git(clones, repo, "cat-file", "blob", blob)).body)
        except (SyntaxError, ValueError):
            return False

    # Trial merges write objects, which must not land in the clone.
    (objects,) = words("rev-parse", "--path-format=absolute", "--git-path", "objects")
    aside = {"GIT_OBJECT_DIRECTORY": scratch, "GIT_ALTERNATE_OBJECT_DIRECTORIES": objects}
    seen = set()
    for merge in words("rev-list", "--min-parents=2", "--max-parents=2", "--parents", "HEAD"):
        commit, *parents = merge.split()
        stages = {}
        for line in words("merge-tree", "--write-tree", "--no-messages", *parents, **aside)[1:]:
            _, blob, _, path = line.split(maxsplit=3)
            stages.setdefault(path, []).append(blob)
        for path, blobs in stages.items():
            if path.endswith(".py") and len(blobs) == 3 and tuple(blobs) not in seen:
                seen.add(tuple(blobs))
                blobs += words("rev-parse", "--verify", "--quiet", f"{commit}:{path}")
                if len(blobs) == 4 and all(map(parses, blobs)):
                    yield repo, commit, path, *blobs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder that holds OWNER+NAME/repo")
    parser.add_argument("repos", nargs="+", metavar="OWNER/NAME")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(*COLUMNS, sep="\t")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.repos:
            for row in mine(options.clones, name, folder):
                print(*row, sep="\t", flush=True)
