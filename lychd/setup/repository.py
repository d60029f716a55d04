"""Bring a repository into the Crypt: from a URL, a checkout or a plain folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lychd.codex.upstream import Upstream
from lychd.home import Home
from lychd_crypt import signatures, submodules, upstream
from lychd_crypt.adoption import ORIGINAL, Adoption
from lychd_crypt.checkout import Checkout
from lychd_crypt.dream import NOTHING
from lychd_crypt.local import Local
from lychd_crypt.sorting import Kind


@dataclass(frozen=True)
class Imported:
    base: str
    local: Local
    kinds: dict[str, Kind]  # of the paths that no commit had
    notes: list[str]


def located(url: str) -> str:
    path = Path(url).expanduser()
    return str(path.resolve()) if "://" not in url and path.exists() else url


def completed(remote: dict[str, str]) -> dict[str, str]:
    """An [upstream] table with a path made absolute, and with something to follow."""
    if isinstance(remote, dict) and isinstance(url := remote.get("url"), str) and url:
        remote = remote | {"url": located(url)}
        if not remote.keys() & {"branch", "tags"}:
            remote = remote | {"branch": upstream.default_branch(remote["url"])}
    return remote


def bring_in(
    home: Home, name: str, remote: Upstream, checkout: Checkout | None, private: Sequence[str] = ()
) -> Imported:
    """Local gets the checkout's commits and its uncommitted code, and nothing else."""
    dream = home.dream(name)
    head = checkout.head() if checkout else NOTHING
    dream.create()
    if remote.url:
        upstream.fetch(dream, remote.url)
    local = Local(home.local(name).folder, dream, private)
    if not checkout:
        base, tag = upstream.newest(dream, remote.branch, remote.tags)
        signatures.require(dream, remote.signers, base, tag)
        submodules.gather(dream, base, remote.url)
        dream.keep("anchors", base)
        local.create(base, base)
        return Imported(base, local, {}, [])
    found = Adoption(checkout, dream, private, remote.url, remote.branch, remote.tags)
    found.run(head, "Uncommitted edits" if remote.url else f"Add {name}")
    if remote.signers:
        upstream.require_covered(dream, remote.signers, found.base, remote.branch, remote.tags)
    dream.keep("anchors", found.base, found.tip, head)
    local.create(found.base, found.tip, {} if dream.contains(found.tip, head) else {ORIGINAL: head})
    return Imported(found.base, local, found.kinds, found.notes)
