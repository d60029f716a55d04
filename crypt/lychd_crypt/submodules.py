"""Bring a commit's submodules and LFS files into the Dream, so that a build needs no network."""

from collections.abc import Sequence
from pathlib import Path

from lychd_base.errors import LychdError, Unfit
from lychd_crypt import contents, edits, lfs, limits, upstream, vcs
from lychd_crypt.addresses import Address
from lychd_crypt.checkout import Checkout
from lychd_crypt.dream import Dream


def gather(dream: Dream, commit: str, url: str | None, folder: Path | None = None) -> None:
    """What a working copy in `folder` has is taken from there, and the rest is fetched."""
    _gather(dream, commit, [url or "/"], folder, "", set())
    contents.require_within_limits(dream, commit)


def _gather(
    dream: Dream, commit: str, urls: list[str], folder: Path | None, prefix: str, seen: set[str]
) -> None:
    """`urls` lead from upstream to this repository. None is looked at until it is needed."""
    if commit in seen or len(urls) > limits.NESTING + 1:
        return
    seen.add(commit)
    found = contents.of(dream, commit)
    if folder:
        for name, pointer in found.pointers.items():
            lfs.keep(dream, pointer, folder / name)
            lfs.keep_from(dream, pointer, folder)
    pointers = found.pointers.items()
    if lacking := {prefix + n: one for n, one in pointers if not lfs.place(dream, one).exists()}:
        source = _address(urls, f"the submodule {prefix[:-1]}")
        if api := contents.settings(dream, commit, ".lfsconfig").get("lfs.url"):
            source = source.lead_to(api, f"the Git LFS server for {min(lacking)}")
        lfs.download(dream, lacking, source, is_api=bool(api))
    for name, submodule in found.submodules.items():
        inner = folder / name if folder and _is_cloned(folder, name) else None
        if inner:
            Checkout(inner).copy_history(dream, submodule.commit)
        if submodule.url and not dream.has(submodule.commit):
            what = f"the submodule {prefix}{name}"
            _fetch(dream, submodule.commit, _address([*urls, submodule.url], what), what)
        if dream.has(submodule.commit):
            dream.keep("submodules", submodule.commit)
            _gather(
                dream, submodule.commit, [*urls, submodule.url], inner, f"{prefix}{name}/", seen
            )


def _is_cloned(folder: Path, name: str) -> bool:
    is_inside = (folder / name).resolve() == folder.resolve() / name
    return is_inside and Checkout(folder / name).is_repository()


def _address(urls: list[str], what: str) -> Address:
    address = Address(urls[0])
    for url in urls[1:]:
        address = address.lead_to(url, what)
    return address


def _fetch(dream: Dream, commit: str, source: Address, what: str) -> None:
    try:
        upstream.fetch_refs(dream, source, commit, what=f"{what} from")
    except upstream.Unreachable:  # not every server hands out a commit by its id
        refs = (f"+refs/{kind}/*:refs/lychd/offered/{kind}/*" for kind in ("heads", "tags"))
        upstream.fetch_refs(dream, source, *refs, what=f"{what} from")
    if not dream.has(commit):
        raise LychdError(
            f"{upstream.shown(source.url)} does not have the commit {commit[:12]} of {what}.",
            "Retry once upstream has pushed it.",
        )


def hand_over(dream: Dream, commit: str, folder: Path, url: str | None) -> None:
    """Complete a git checkout of this commit: each submodule a repository, each LFS file whole."""
    gather(dream, commit, url)
    _hand_over(dream, commit, folder)


def _hand_over(dream: Dream, commit: str, folder: Path) -> None:
    found = contents.of(dream, commit)
    contents.fill_pointers(dream, commit, folder)
    for name, submodule in found.submodules.items():
        if dream.has(submodule.commit):
            inner = contents.place(folder, name)
            vcs.git("init", "--quiet", inner)
            vcs.git("-C", inner, "fetch", "--quiet", "--no-tags", dream.git_dir, submodule.commit)
            vcs.git("-C", inner, "checkout", "--quiet", "--detach", submodule.commit)
            _hand_over(dream, submodule.commit, inner)


def moved(dream: Dream, old: str, new: str) -> bool:
    after = contents.of(dream, new).submodules
    before = contents.of(dream, old).submodules if after else {}
    return any(before[name].commit != after[name].commit for name in before.keys() & after.keys())


def require_recorded(dream: Dream, commit: str, folder: Path, private: Sequence[str]) -> None:
    """jj does not look into Local's submodules, so work there could be passed over unseen."""
    tracked = contents.entries(dream, commit)
    for name, (_, head) in edits.in_submodules(Checkout(folder), dream, tracked, private):
        # One that an earlier commit recorded has merely not been brought up to date.
        earlier = dream.git("for-each-ref", f"refs/lychd/submodules/{head}").out
        if head != tracked[name].id and not earlier:
            raise Unfit(
                f"The submodule {name} in {folder} is at a commit that Local does not record.",
                f"Run `git commit {name}` in {folder}, and retry.",
            )
