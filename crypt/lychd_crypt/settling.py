"""Let Local become the Dream, without losing anything that was done to it meanwhile."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lychd_crypt import sorting, submodule_folders
from lychd_crypt.local import Local


@dataclass(frozen=True)
class Move:
    """From `frozen`, which stands on upstream's `base`, to `tip`, which stands on `target`."""

    base: str
    frozen: str
    target: str
    tip: str
    aside: str  # the branch for whichever of the two would otherwise be lost
    undoes: bool = False  # `frozen` has work that `tip` lacks
    fixes: bool = False  # `tip` has work that `frozen` lacks


def settle(local: Local, move: Move, attic: Path) -> list[str]:
    """Put later edits on top of `tip`. Safe to repeat. Returns what the operator should know."""
    base, frozen, target, tip = move.base, move.frozen, move.target, move.tip
    branch = local.branch()
    local.notice_edits()
    _keep_ignoring(local)
    notes = [*_clear_the_way(local, move, attic)]
    before, after = (submodule_folders.of(local.dream, commit) for commit in (frozen, tip))
    submodule_folders.clear(local.folder, before, after, attic)
    with local.receiving(target, [base, frozen, tip], _known(local, base, frozen)):
        if move.undoes:
            local.set_branch(move.aside, frozen)
        if local.any(f"{frozen} & ::@"):
            local.jj("rebase", "-s", f"roots(({frozen} | {tip})..@)", "-o", tip)
        elif not local.any(f"{tip} & ::@"):  # rewritten since it froze: the new history wins
            if move.fixes:
                local.set_branch(move.aside, tip)
                notes.append(
                    f"The history of {local.folder} was rewritten meanwhile, so it lacks the fix "
                    f"that now runs. Take it from the branch {move.aside}."
                )
            local.jj("rebase", "-s", f"roots(({base} | {target})..@)", "-o", target)
    submodule_folders.bring_back(local.folder, after, attic)
    submodule_folders.make(local.folder, after)
    local.return_to(branch)
    in_use = f"::(@ | bookmarks() | tags() | visible_heads() ~ {frozen})"
    local.jj("abandon", f"({base}..{frozen}) ~ {in_use}")
    if local.any("@ & conflicts()"):
        notes.append(f"Later edits in {local.folder} conflict; edit the marked lines.")
    return notes


def _known(local: Local, *commits: str) -> list[str]:
    listing = ("--ignore-working-copy", "log", "--no-graph", "-T", 'commit_id ++ " "')
    return local.jj(*listing, "-r", " | ".join(f"present({one})" for one in commits)).split()


def _keep_ignoring(local: Local) -> None:
    """What is ignored now stays so, whatever the new .gitignore says."""
    ignored = [name.rstrip("/") for name in local.untracked("--ignored", "--directory")]
    kinds = {name: sorting.sort_found(local.folder, name, ignored=True) for name in ignored}
    local.exclude([name for name, kind in kinds.items() if kind != "rebuildable"])


def _clear_the_way(local: Local, move: Move, attic: Path) -> Iterator[str]:
    """jj would commit an untracked file, even a secret, once its path is tracked."""
    taken = local.collisions(move.frozen, move.tip)
    tracked = local.jj("file", "list", "-T", 'path ++ "\\0"').split("\0") if taken else []
    for name in taken:
        if not any(Path(path).is_relative_to(name) for path in tracked):
            (attic / name).parent.mkdir(parents=True, exist_ok=True)
            (local.folder / name).rename(attic / name)
            yield f"{name} is now among the sources, so your own was moved to {attic / name}."
