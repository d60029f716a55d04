"""Bring a repository into the Crypt: from a URL, a checkout or a plain folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lychd.codex.upstream import Upstream
from lychd.home import Home
from lychd_crypt import signatures, upstream
from lychd_crypt.checkout import Checkout
from lychd_crypt.dream import NOTHING
from lychd_crypt.local import Local
from lychd_crypt.sorting import Kind


@dataclass(frozen=True)
class Imported:
    base: str
    local: Local
    kinds: dict[str, Kind]  # of the paths that no commit had


def completed(remote: dict[str, str]) -> dict[str, str]:
    """An [upstream] table with a path made absolute, and with something to follow."""
    if isinstance(remote, dict) and isinstance(url := remote.get("url"), str) and url:
        if "://" not in url and Path(url).expanduser().exists():
            remote = remote | {"url": str(Path(url).expanduser().resolve())}
        if not remote.keys() & {"branch", "tags"}:
            remote = remote | {"branch": upstream.default_branch(remote["url"])}
    return remote


def bring_in(
    home: Home, name: str, remote: Upstream, checkout: Checkout | None, private: Sequence[str] = ()
) -> Imported:
    """Local gets the checkout's commits and its uncommitted code, and nothing else."""
    dream, base = home.dream(name), NOTHING
    head = checkout.head() if checkout else NOTHING
    dream.create()
    if remote.url:
        upstream.fetch(dream, remote.url)
    kinds: dict[str, Kind] = {}
    if checkout:
        dream.take(checkout.folder, head)
        if remote.url:
            base = checkout.base(dream, head, remote.url, remote.branch, remote.tags)
        if remote.signers:
            upstream.require_covered(dream, remote.signers, base, remote.branch, remote.tags)
        kinds = checkout.sort(dream, head, private)
    else:
        base, tag = upstream.newest(dream, remote.branch, remote.tags)
        signatures.require(dream, remote.signers, base, tag)
        head = base
    dream.keep("anchors", base, head)
    local = Local(home.local(name).folder, dream, private)
    local.create(base, head)
    if checkout:
        checkout.copy_code(kinds, local)
    return Imported(base, local, kinds)
