"""Alembic's graph of revisions, read from their files as data. None of them is run."""

import ast
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from lychd_base import files

MARK = "down_revision"  # every revision's file assigns to this


@dataclass(frozen=True)
class Revision:
    id: str
    parents: tuple[str, ...]
    path: str


class Graph:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        parsed = [*filter(None, (_revision(path, source) for path, source in sources.items()))]
        self.revisions = {revision.id: revision for revision in parsed}
        self.unread = sources.keys() - {revision.path for revision in parsed}
        # Pairs of files with one id.
        self.namesakes = [(r, self.revisions[r.id]) for r in parsed if self.revisions[r.id] != r]

    @classmethod
    def of(cls, folder: Path) -> "Graph":
        names = (name for name, _ in files.walk(folder) if name.endswith(".py"))
        sources = ((n, (folder / n).read_bytes()) for n in names if (folder / n).is_file())
        return cls({name: source for name, source in sources if MARK.encode() in source})

    def ancestry(self, ids: Iterable[str]) -> set[str]:
        """These revisions, and all that they build on."""
        found: set[str] = set()
        pending = list(ids)
        while pending:
            if (one := pending.pop()) not in found and one in self.revisions:
                found.add(one)
                pending += self.revisions[one].parents
        return found

    def heads(self, related_to: Iterable[str]) -> list[str]:
        """The newest revisions among those that share an ancestor with these."""
        family = self.ancestry(related_to)
        parents = {parent for one in self.revisions.values() for parent in one.parents}
        return sorted(
            one for one in self.revisions.keys() - parents if family & self.ancestry([one])
        )

    def lacks(self, old: "Graph", ids: Iterable[str]) -> list[Revision]:
        """Which of these revisions the old graph has, and this one surely does not."""
        gone = (old.revisions[one] for one in ids if one in old.revisions.keys() - self.revisions)
        return [one for one in gone if self.revisions and one.path not in self.unread]

    def way_down(self, old: Collection[str]) -> list[str]:
        """The targets for `alembic downgrade`, in order, that leave just the old revisions.

        A downgrade to a revision undoes only its descendants. A branch that joined it through a
        merge revision has to be undone as well, by Alembic's `branch@revision`.
        """
        applied = self.ancestry(old)
        ahead = self.ancestry(head for head in self.heads(old) if self.ancestry([head]) & {*old})
        forks = [
            f"{one.id}@{one.parents[0]}"
            for one in map(self.revisions.__getitem__, ahead - applied)
            if one.parents and set(one.parents) <= applied - set(old)
        ]
        return [*old, *sorted(forks)]


def _revision(path: str, source: bytes) -> Revision | None:
    values = {}
    try:
        for statement in ast.parse(source).body:
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    if value and name in ("revision", MARK):
                        values[name] = ast.literal_eval(value)
        own, down = values["revision"], values[MARK] or ()
        parents = (down,) if isinstance(down, str) else tuple(down)
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
        return None
    return (
        Revision(own, parents, path) if all(isinstance(n, str) for n in (own, *parents)) else None
    )
