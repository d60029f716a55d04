"""Where files and folders went between two trees. jj itself does not follow a rename."""

from collections import Counter
from functools import cached_property
from pathlib import PurePosixPath

from lychd_crypt import trees, vcs
from lychd_crypt.dream import Dream

# A file that moved away and left a stub behind is a copy to git.
_RENAMES = ("--name-status", "-z", "-C40%", "--no-rename-empty", "--diff-filter=RC", "-l5000")


class Moves:
    def __init__(self, dream: Dream, old: str, new: str) -> None:
        self.dream, self.old, self.new = dream, old, new

    @cached_property
    def _files(self) -> dict[str, tuple[str, int]]:
        """By old path: the new one, and how alike they are, in percent."""
        fields = iter(vcs.names(self.dream.diff(self.old, self.new, *_RENAMES)))
        found = sorted(zip(*[fields] * 3, strict=True), key=lambda row: int(row[0][1:]))
        return {old: (new, int(status[1:])) for status, old, new in found}

    def file(self, path: str) -> tuple[str, str] | None:
        """The new path of a file, and the evidence."""
        if path in self._files and not self._stayed(path):
            new, likeness = self._files[path]
            return new, f"{new} is {likeness}% the same as {path} was"
        moved = self.with_folder(path)
        return moved if moved and trees.entry(self.dream, self.new, moved[0]) else None

    def _stayed(self, path: str) -> bool:
        """Whether a good part of it is still there: then the other file is a mere copy."""
        then, now = (
            {*(trees.read(self.dream, tree, path) or "").splitlines()} - {""}
            for tree in (self.old, self.new)
        )
        return len(then & now) * 3 > len(then)

    def with_folder(self, path: str) -> tuple[str, str] | None:
        """Where a path belongs, if a folder above it is gone and most of that went to one place."""
        for folder in PurePosixPath(path).parents[:-1]:
            if trees.entry(self.dream, self.new, str(folder)):
                return None
            if not trees.entry(self.dream, self.old, str(folder)):
                continue
            within = {
                old.removeprefix(str(folder)): f"/{new}"
                for old, (new, _) in self._files.items()
                if old.startswith(f"{folder}/")
            }
            # Each votes for the folder as far above it as this one was, whatever its name is now.
            places = Counter(new.rsplit("/", n.count("/"))[0] for n, new in within.items())
            for place, count in places.most_common(1):
                if count * 2 > len(within):
                    new = (place + path.removeprefix(str(folder)))[1:]
                    return new, f"{count} file(s) of {folder}/ moved to {place[1:] or '.'}/"
        return None
