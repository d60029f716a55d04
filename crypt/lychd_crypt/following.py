"""Which of upstream's branches, or which of its tags, a checkout has been following."""

import re
from typing import TYPE_CHECKING

from lychd_crypt import upstream

if TYPE_CHECKING:
    from lychd_crypt.checkout import Checkout


def choose(checkout: "Checkout", url: str) -> dict[str, str]:
    """Empty where nothing speaks against upstream's default branch."""
    branches, tags = upstream.offered(url)
    tracked_url, tracked = checkout.tracked()
    for name in (tracked, checkout.branch()):
        if name in branches:
            return {"branch": name}
    if tracked_url == url:  # the branch was renamed or deleted
        return {}
    had = tags.intersection(checkout.ask("tag", "--no-column", "--merged", "HEAD").split())
    versions = {tag: version for tag in had if (version := upstream.version_of(tag))}
    if not versions:
        return {}
    tag = max(sorted(versions), key=versions.__getitem__)
    theirs = [name for name in checkout.remotes() if checkout.url(name) == url]
    since = ("rev-list", "--count", "HEAD", "--not", f"refs/tags/{tag}")
    if checkout.ask(*since) != checkout.ask(*since, *(f"--remotes={name}" for name in theirs)):
        return {}  # it has gone on past the release, along a branch
    return {"tags": re.sub(r"\d.*", "", tag) + "[0-9]*"}
