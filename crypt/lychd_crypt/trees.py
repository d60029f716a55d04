"""Read the files of the Dream's commits, conflicted ones included, without checking them out."""

import os
import re
from fnmatch import fnmatch
from typing import NamedTuple

from lychd_crypt import vcs
from lychd_crypt.dream import NOTHING, Dream

PLAIN = "100644"


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


def entry(dream: Dream, tree: str, path: str) -> Entry | None:
    if tree == NOTHING:
        return None
    found = vcs.names(dream.git("--literal-pathspecs", "ls-tree", "-z", tree, "--", path))
    return Entry(*found[0].split(None, 3)[:3:2]) if found else None


def text(dream: Dream, blob: str) -> str:
    return dream.git("cat-file", "blob", blob).out


def texts(dream: Dream, blobs: list[str]) -> list[str]:
    listing = "".join(f"{blob}\n" for blob in blobs)
    rest = os.fsencode(dream.git("cat-file", "--batch=%(objectsize)", stdin=listing).out)
    start, found = 0, []
    for _ in blobs:
        body = rest.index(b"\n", start) + 1
        end = body + int(rest[start:body])
        found.append(os.fsdecode(rest[body:end]))
        start = end + 1
    return found


def differences(dream: Dream, old: str, new: str) -> dict[str, tuple[Entry | None, Entry | None]]:
    """By path, what each of two commits has there."""
    fields, found = vcs.names(dream.git("diff-tree", "-r", "-z", old, new)), {}
    for row, path in zip(fields[::2], fields[1::2], strict=True):
        words = row.removeprefix(":").split()
        before, after = (Entry(*words[n : n + 3 : 2]) if int(words[n]) else None for n in (0, 1))
        found[path] = (before, after)
    return found


def fileset(path: str) -> str:
    """Exactly this file, in jj's language."""
    return 'root-file:"' + re.sub(r'["\\]', r"\\\g<0>", path) + '"'


def read(dream: Dream, tree: str, path: str) -> str | None:
    """None unless a plain file is there."""
    found = entry(dream, tree, path)
    return text(dream, found.id) if found and found.is_file else None


def store(dream: Dream, content: str) -> str:
    return dream.git("hash-object", "-w", "--stdin", "--no-filters", stdin=content).out.strip()


def paths(dream: Dream, tree: str) -> list[str]:
    return vcs.names(dream.git("ls-tree", "-r", "-z", "--name-only", tree))


def sides(dream: Dream, commit: str, path: str) -> list[Entry | None]:
    """Of a conflict: the base, upstream with the earlier local changes, and this change.

    Empty where more than two sides differ, as they can in a rebased merge.
    """
    header = dream.git("cat-file", "commit", commit).out.partition("\n\n")[0].split("\n")
    # jj keeps a conflict as a sum of trees: side, less base, plus side, and so on.
    terms = next(line for line in header if line.startswith("jj:trees ")).split()[1:]
    entries = {tree: entry(dream, tree, path) for tree in terms}
    added, bases = terms[::2], []
    for base in terms[1::2]:
        if same := next((tree for tree in added if entries[tree] == entries[base]), None):
            added.remove(same)
        else:
            bases.append(base)
    if len(bases) != 1:
        return []
    parent = entry(dream, f"{commit}^", path)
    added.sort(key=lambda tree: entries[tree] != parent)
    return [entries[tree] for tree in (*bases, *added)]


def added_lines(dream: Dream, old: str, new: str, glob: str) -> dict[str, set[int]]:
    """By file, the numbers of the lines that `new` added."""
    names = [name for name in dream.changed(old, new, "--diff-filter=AM") if fnmatch(name, glob)]
    if not names:
        return {}
    diff = dream.diff(old, new, "-U0", "--no-renames", paths=tuple(names)).out
    found = {}
    for name, patch in zip(names, re.split("^diff --git ", diff, flags=re.M)[1:], strict=True):
        spans = re.findall(r"^@@ \S+ \+(\d+),?(\d*)", patch, re.M)
        found[name] = {int(start) + n for start, count in spans for n in range(int(count or 1))}
    return found


def with_line(dream: Dream, commit: str, pattern: str, glob: str) -> dict[str, str]:
    """The text of each file in which a line matches the pattern."""
    if commit == NOTHING:
        return {}
    found = vcs.names(dream.git("grep", "-lzIE", "-e", pattern, commit, "--", glob, check=False))
    found = [name for name in found if "\n" not in name]
    return dict(zip((name.partition(":")[2] for name in found), texts(dream, found), strict=True))
