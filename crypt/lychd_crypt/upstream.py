"""Upstream: fetch the remote code, and choose the commit to follow."""

import re
from fnmatch import fnmatchcase

from packaging.version import InvalidVersion, Version

from lychd_base.errors import LychdError
from lychd_crypt import vcs
from lychd_crypt.dream import Dream

BRANCHES = "refs/upstream/"


def shown(url: str) -> str:
    """The URL without any password or token in it."""
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", url)


def default_branch(url: str) -> str:
    found = vcs.git("ls-remote", "--symref", "--", url, "HEAD", as_operator=True, check=False)
    if found.code:
        raise _unreachable(url, found.err)
    if not (match := re.search(r"ref: refs/heads/(\S+)\s", found.out)):
        raise LychdError(
            f"The upstream {shown(url)} has no default branch.",
            "Name a `branch` or `tags` under [upstream] in a Codex, and pass it with --codex.",
        )
    return match[1]


def fetch(dream: Dream, url: str) -> None:
    refs = (f"+refs/heads/*:{BRANCHES}*", "+refs/tags/*:refs/tags/*")
    options = ("--quiet", "--prune", "--no-tags", "--no-recurse-submodules")
    result = dream.git("fetch", *options, "--", url, *refs, as_operator=True, check=False)
    if result.code:
        raise _unreachable(url, result.err)


def _unreachable(url: str, said: str) -> LychdError:
    cause = next(iter(said.splitlines()), "").removeprefix("fatal: ")
    return LychdError(
        shown(f"Could not fetch the upstream {url}: {cause}"),
        "Check the URL and the network, and retry. Nothing was changed.",
    )


def branch_head(dream: Dream, branch: str) -> str:
    if commit := _commit(dream, BRANCHES + branch):
        return commit
    raise LychdError(f"Upstream has no branch {branch!r}.", "Name the branch to follow.")


def releases(dream: Dream, pattern: str) -> list[str]:
    """The tags that match and name a final release, lowest version first."""
    tags = dream.git("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").out.split()
    versions = {tag: version_of(tag) for tag in tags if fnmatchcase(tag, pattern)}
    final = {tag: v for tag, v in versions.items() if v and not v.is_prerelease}
    if not final:
        raise LychdError(
            f"Upstream has no release tag that matches {pattern!r}.", "Name the tags to follow."
        )
    return sorted(final, key=final.__getitem__)


def version_of(tag: str) -> Version | None:
    try:
        return Version(re.sub(r"^\D*", "", tag))
    except InvalidVersion:
        return None


def newest(dream: Dream, branch: str | None, tags: str | None) -> str:
    if tags:
        return named(dream, releases(dream, tags)[-1])
    assert branch
    return branch_head(dream, branch)


def named(dream: Dream, name: str) -> str:
    """The upstream commit that a tag, a branch or a commit id names."""
    if commit := _commit(dream, f"refs/tags/{name}") or _commit(dream, BRANCHES + name):
        return commit
    if re.fullmatch(r"[0-9a-f]{4,40}", name) and (commit := _commit(dream, name)):
        holders = ("for-each-ref", "--count=1", "--contains", commit, BRANCHES, "refs/tags")
        if dream.git(*holders).out:
            return commit
    raise LychdError(f"Upstream has no tag, branch or commit {name!r}.")


def _commit(dream: Dream, ref: str) -> str:
    return dream.git("rev-parse", "-q", "--verify", f"{ref}^{{commit}}", check=False).out.strip()
