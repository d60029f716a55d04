"""Upstream: fetch the remote code, and choose the commit to follow."""

import os
import re
import sys
import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase

from packaging.version import InvalidVersion, Version

from lychd_base import files
from lychd_base.errors import LychdError
from lychd_base.programs import NETWORK, inherited
from lychd_crypt import limits, signatures, vcs
from lychd_crypt.addresses import Address
from lychd_crypt.dream import Dream

BRANCHES = "refs/upstream/"
# The second form is a password with a slash in it, which git refuses, and quotes.
_CREDENTIALS = re.compile(r"(https?://)([^/\s]+|[^/\s:\[]*:(?!\d+/)\S+)@", re.IGNORECASE)
_STALLED = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "300"}
_UNATTENDED = {"SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "force", "GCM_INTERACTIVE": "never"}
_ASKING = threading.Lock()  # two questions for a passphrase at once could not be answered


class Unreachable(LychdError):
    pass


def shown(url: str) -> str:
    """The URL without any password or token in it."""
    return _CREDENTIALS.sub(r"\1", url)


def default_branch(url: str) -> str:
    found = reach(Address(url), "ls-remote", "--symref", "--", url, "HEAD")
    if not (match := re.search(r"ref: refs/heads/(\S+)\s", found)):
        raise LychdError(
            f"The upstream {shown(url)} has no default branch.",
            "Name a `branch` or `tags` under [upstream] in a Codex, and pass it with --codex.",
        )
    return match[1]


def offered(url: str) -> tuple[set[str], set[str]]:
    """The names of its branches, and of its tags."""
    found = reach(Address(url), "ls-remote", "--heads", "--tags", "--refs", "--", url)
    branches, tags = (set(re.findall(rf"\trefs/{kind}/(.+)", found)) for kind in ("heads", "tags"))
    return branches, tags


def fetch(dream: Dream, url: str) -> None:
    fetch_refs(dream, Address(url), f"+refs/heads/*:{BRANCHES}*", "+refs/tags/*:refs/tags/*")


def fetch_refs(dream: Dream, source: Address, *refs: str, what: str = "the upstream") -> None:
    options = ("--quiet", "--prune", "--no-tags", "--no-recurse-submodules")
    # A lock of its own: `serve` fetches without the home's, so a slow upstream holds nobody up.
    held = files.lock(dream.git_dir / "lychd-fetch", wait=True)
    assert held
    with held:
        command = (f"--git-dir={dream.git_dir}", "fetch", *options, "--", source.url, *refs)
        before = set(dream.git_dir.glob("objects/**/tmp_*"))
        try:
            reach(source, *command, what=what)
        except Unreachable:
            partial = set(dream.git_dir.glob("objects/**/tmp_*")) - before
            is_cut_off = any(files.size(path) >= limits.DOWNLOAD for path in partial)
            for path in partial:
                files.remove(path)
            if is_cut_off:
                raise LychdError(
                    f"{shown(source.url)} is over the limit of {limits.DOWNLOAD >> 30} GiB for one "
                    "download. Nothing was changed."
                ) from None
            raise


def reach(source: Address, *args: str, what: str = "the upstream") -> str:
    """Run git against a remote. Only at a terminal may ssh ask for more than it has."""
    url, env = source.url, inherited(*NETWORK, "GIT_SSL_CA")
    env |= {name: os.environ.get(name, value) for name, value in _STALLED.items()}
    may_ask = (sys.stdin and sys.stdin.isatty()) or os.environ.get("SSH_ASKPASS_REQUIRE") == "force"
    if not may_ask:
        env |= _UNATTENDED
    if source.protocols:
        env["GIT_ALLOW_PROTOCOL"] = source.protocols
    with _ASKING if may_ask and not url.startswith("/") else nullcontext():
        result = vcs.git(
            *args, env=env, as_operator=source.as_operator, check=False, largest=limits.DOWNLOAD
        )
    if not result.code:
        return result.out
    # What the server says is left out, since it may quote the credentials that it was sent.
    noise = ("remote:", "warning:", "error: unable to read askpass")
    said = (line for line in result.err.splitlines() if not line.lower().startswith(noise))
    cause = shown(next(said, "").removeprefix("fatal: "))
    if found := _CREDENTIALS.match(url):
        cause = cause.replace(found[2], "[secret]")
    raise Unreachable(
        f"Could not fetch {what} {shown(url)}: {cause.rstrip('.')}.",
        "Check the URL, the network and your git credentials, and retry. Nothing was changed.",
    )


def branch_head(dream: Dream, branch: str) -> str:
    if commit := _commit(dream, BRANCHES + branch):
        return commit
    raise LychdError(f"Upstream has no branch {branch!r}.", "Name the branch to follow.")


def releases(dream: Dream, pattern: str) -> list[str]:
    """The tags that match and name a final release, lowest version first."""
    listing = dream.git("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").out
    tags = listing.split("\n")  # a name can hold a no-break space, at which split() would cut it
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


def tagged(dream: Dream) -> dict[str, str]:
    """What each tag points at; for an annotated one, what that points at."""
    listing = dream.git("show-ref", "--tags", "--dereference", check=False).out.split("\n")[:-1]
    pairs = (line.split(" refs/tags/", 1) for line in listing)
    return {tag.removesuffix("^{}"): commit for commit, tag in pairs}


def newest(dream: Dream, branch: str | None, tags: str | None) -> tuple[str, str | None]:
    """The commit to follow, and the tag that names it, if tags are followed."""
    if tags:
        return named(dream, releases(dream, tags)[-1])
    assert branch
    return branch_head(dream, branch), None


def named(dream: Dream, name: str) -> tuple[str, str | None]:
    """The upstream commit that a tag, a branch or a commit id names; and the tag, if it is one."""
    if commit := _commit(dream, f"refs/tags/{name}"):
        return commit, name
    if commit := _commit(dream, BRANCHES + name):
        return commit, None
    if re.fullmatch(r"[0-9a-f]{4,40}", name) and (commit := _commit(dream, name)):
        holders = ("for-each-ref", "--count=1", "--contains", commit, BRANCHES, "refs/tags")
        if dream.git(*holders).out:
            return commit, None
    raise LychdError(f"Upstream has no tag, branch or commit {name!r}.")


def require_covered(
    dream: Dream, signers: Sequence[str], base: str, branch: str | None, tags: str | None
) -> None:
    """A checkout may stand between two signatures. A later one covers all that led up to it."""
    later = [named(dream, tag) for tag in releases(dream, tags)] if tags else []
    for commit, tag in [*later, newest(dream, branch, tags)]:
        if dream.contains(commit, base):
            with suppress(signatures.Unsigned):
                return signatures.require(dream, signers, commit, tag)
    return signatures.require(dream, signers, base)


def _commit(dream: Dream, ref: str) -> str:
    return dream.git("rev-parse", "-q", "--verify", f"{ref}^{{commit}}", check=False).out.strip()
