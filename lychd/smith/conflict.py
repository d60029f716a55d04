"""One file that a local change and upstream both changed, wherever either of them moved it."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from functools import cached_property
from pathlib import PurePosixPath

from lychd.candidate import Update
from lychd.records import Repair
from lychd.smith.merge import Dropped
from lychd_crypt import trees
from lychd_crypt.dream import Change, Dream
from lychd_crypt.moves import Moves
from lychd_crypt.trees import Entry

_SIDES = {"ours": "upstream", "theirs": "local"}


class Declined(Exception):
    """No repair is made; the message says why."""


@dataclass(frozen=True)
class Conflict:
    repository: str
    dream: Dream
    change: Change
    path: str  # where the result belongs
    sides: tuple[Entry | None, Entry, Entry]  # base, upstream, local
    left_behind: tuple[tuple[str, Entry | None], ...] = ()  # what its old path is to hold
    evidence: tuple[str, ...] = ()

    @cached_property
    def texts(self) -> tuple[str, str, str]:
        base, upstream, local = (trees.text(self.dream, s.id) if s else "" for s in self.sides)
        return base, upstream, local

    def files(self, result: str) -> dict[str, Entry | None]:
        base, upstream, local = self.sides
        mode = local.mode if base and base.mode == upstream.mode else upstream.mode
        return {**dict(self.left_behind), self.path: Entry(mode, trees.store(self.dream, result))}

    def repair(self, result: str, method: str, evidence: list[str], dropped: list[str]) -> Repair:
        blobs = [side.id if side else trees.store(self.dream, "") for side in self.sides]
        blobs.append(trees.store(self.dream, result))
        self.dream.keep("repairs", *blobs)
        return Repair(
            repository=self.repository,
            file=self.path,
            moved_from=next((old for old, _ in self.left_behind), ""),
            problem=f"the local change {self.change.subject!r} conflicts with upstream",
            method=method,
            evidence=[*self.evidence, *evidence],
            diff=diff(self.texts[1], result),
            dropped=dropped,
            blobs=blobs,
        )


def readings(update: Update, name: str, change: Change, path: str) -> Iterator[Conflict]:
    """The conflict where it is; then as it would be if a side has moved the file."""
    dream, repo = update.vessel.home.dream(name), update.cycle.repositories[name]
    if not (sides := trees.sides(dream, change.commit, path)):
        raise Declined("it has more than two sides")
    base, upstream, local = sides
    if not all(one.is_file for one in sides if one):
        raise Declined("it is not a plain file on every side")
    if upstream and local:
        yield Conflict(name, dream, change, path, (base, upstream, local))

    # jj's own three trees have all else merged already, so moves show only in the real commits.
    originals = (one.commit for one in dream.changes(repo.frozen, repo.base) if one.id == change.id)
    for original in originals if base else ():
        old, onto = f"{original}^", f"{change.commit}^"
        for moves, mover, other, stub, stayed in (
            (Moves(dream, repo.base, repo.target), onto, original, upstream, local),
            (Moves(dream, old, onto), onto, original, upstream, local),  # by an earlier repair
            (Moves(dream, old, original), original, onto, local, upstream),
        ):
            if not (stayed and (moved := moves.file(path))):
                continue
            new, evidence = moved
            there = trees.entry(dream, mover, new)
            is_free = trees.entry(dream, other, new) == trees.entry(dream, old, new)
            if there and there.is_file and is_free:
                pair = (there, stayed) if mover == onto else (stayed, there)
                yield Conflict(
                    name, dream, change, new, (base, *pair), ((path, stub),), (evidence,)
                )
                return
    if not (upstream and local):
        who = "Local" if upstream else "upstream"
        raise Declined(f"{who} deletes it, and the other changed it")


def is_lock(path: str) -> bool:
    return PurePosixPath(path).name == "uv.lock"


def in_words(lost: list[Dropped]) -> list[str]:
    return [f"{_SIDES[one.side]}: {one.line.rstrip()}  ({one.why})" for one in lost]


def diff(old: str, new: str) -> str:
    return "\n".join([*unified_diff(old.split("\n"), new.split("\n"), n=1, lineterm="")][2:])
