"""Find the upstream commit that a folder's files came from, where no history says so."""

import os
import re
from collections import Counter
from collections.abc import Collection
from pathlib import PurePath

from lychd_crypt import contents, edits, history, trees, upstream, vcs
from lychd_crypt.checkout import Checkout
from lychd_crypt.dream import EMPTY_TREE, NOTHING, Dream
from lychd_crypt.rewriting import Files

_COMMITS_TRIED = 500  # of a branch, beside every release
_TIES_TRIED = 20


def origin(checkout: Checkout, dream: Dream, branch: str | None) -> str | None:
    """None unless at least half of the Python files of the nearest commit are here."""
    recent = ("rev-list", "--first-parent", f"-{_COMMITS_TRIED}")
    commits = dream.git(*recent, upstream.branch_head(dream, branch)).out.split() if branch else []
    if not (candidates := [*upstream.tagged(dream).values(), *commits]):
        return None
    nearest = _nearest(checkout, dream, candidates)
    names = [*contents.entries(dream, nearest)]
    names = [name for name in names if name.endswith(".py") and "test" not in name] or names
    present = sum(os.path.lexists(checkout.folder / name) for name in names)
    return nearest if present and 2 * present >= len(names) else None


def later_release(
    checkout: Checkout, dream: Dream, base: str, branch: str | None, tags: str | None
) -> str | None:
    """The one that the files are nearest to, if they are nearer to it than to `base`."""
    listing = ["for-each-ref", "--format=%(refname:strip=2)", f"--contains={base}"]
    listing += [f"--merged={upstream.branch_head(dream, branch)}"] if branch else []
    names = set(dream.git(*listing, "refs/tags").out.split("\n")[:-1])
    names &= set(upstream.releases(dream, tags)) if tags else names
    later = {commit for tag, commit in upstream.tagged(dream).items() if tag in names} - {base}
    nearest = _nearest(checkout, dream, [base, *later]) if later else base
    return nearest if nearest != base else None


def lacking(dream: Dream, base: str, release: str, now: Files, apart: Collection[str]) -> set[str]:
    """The files that do not have all that the release has changed in them."""
    return {
        path
        for path, (old, new) in trees.differences(dream, base, release).items()
        if new and not edits.is_within(path, apart) and (ours := now.get(path)) != new
        if not ours or history.merged(dream, old, ours, new) != ours
    }


def _nearest(checkout: Checkout, dream: Dream, candidates: list[str]) -> str:
    """By files that differ, then by lines, then the oldest: a base too new would undo fixes."""
    listing = "".join(f"{commit}\n" for commit in candidates)
    dated = ("log", "--stdin", "--date-order", "--reverse", "--format=%H %T")
    rows = (row.split() for row in dream.git(*dated, stdin=listing).out.splitlines())
    wanted = set(candidates)
    roots = {commit: tree for commit, tree in rows if commit in wanted}
    order = [*roots.values()]
    steps = zip([EMPTY_TREE, *order], order, strict=False)
    compare = ("diff-tree", "--stdin", "-r", "--name-only", "-z")
    header = r"([0-9a-f]{40}) [0-9a-f]{40}\n"
    ever = dream.git(*compare, stdin="".join(f"{old} {new}\n" for old, new in steps)).out
    with edits.of(checkout, dream, NOTHING) as seen:
        paths = ((name, checkout.folder / name) for name in {*re.sub(header, "", ever).split("\0")})
        real = checkout.folder.resolve()
        here = [name for name, path in paths if path.is_file() and path.resolve() == real / name]
        # No content is stored, since nobody has looked for secrets in it yet.
        seen.git("update-index", "--add", "--info-only", "-z", "--stdin", stdin=here)
        ours = seen.git("write-tree", "--missing-ok").out.strip()
        pairs = "".join(f"{tree} {ours}\n" for tree in dict.fromkeys(order))
        parts = re.split(header, dream.git(*compare, stdin=pairs).out)
        far = Counter({t: p.count("\0") for t, p in zip(parts[1::2], parts[2::2], strict=True)})
        least = min(far[tree] for tree in order)
        tied = [commit for commit, tree in roots.items() if far[tree] == least][:_TIES_TRIED]

        def lines(commit: str) -> int:
            seen.git("read-tree", commit)
            counts = seen.git("diff-files", "--shortstat", "--ignore-submodules").out
            return sum(map(int, re.findall(r"(\d+) (?:insertion|deletion)", counts)))

        return min(tied, key=lines) if len(tied) > 1 else tied[0]


def not_in_archives(checkout: Checkout, dream: Dream, commit: str) -> set[str]:
    """The files that `export-ignore` keeps out of a release's tarball."""
    names = contents.entries(dream, commit)
    folders = {f"{parent}/" for name in names for parent in PurePath(name).parents[:-1]}
    with edits.of(checkout, dream, commit) as seen:
        asked = ("check-attr", "--cached", "-z", "--stdin", "export-ignore")
        fields = vcs.names(seen.git(*asked, stdin=[*names, *folders]))
    marked = {p.rstrip("/") for p, on in zip(fields[::3], fields[2::3], strict=True) if on == "set"}
    return {name for name in names if edits.is_within(name, marked)}
