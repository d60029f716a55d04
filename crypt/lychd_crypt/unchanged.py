"""Tell, without reading a file, that Local is as it was when a freeze last found no edit.

Each write, rename or chmod sets a file's ctime, which no program can set back. The record is kept
in the Dream, out of the body's reach. One that is lost or torn only costs a freeze.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lychd_base import files
from lychd_base.errors import LychdError
from lychd_crypt import contents
from lychd_crypt.dream import Dream

# Beside the files themselves, all that has a say in what jj makes of a working copy.
_STATE = (
    ".git/HEAD", ".git/index", ".git/config", ".git/packed-refs", ".git/info/exclude",
    ".jj/working_copy/checkout",
)  # fmt: skip
_STATE_FOLDERS = (".git/refs", ".jj/repo/op_heads/heads")


@dataclass(frozen=True)
class Record:
    folder: Path
    dream: Dream
    new: object  # the files that no commit has, and what is to become of them

    @property
    def _file(self) -> Path:
        return self.dream.git_dir / "lychd-frozen"

    def recall(self) -> str | None:
        """The commit that Local is, if nothing has changed."""
        with suppress(OSError, ValueError, LychdError):  # as when the Dream has lost the commit
            commit, stamp = self._file.read_text().split()
            if stamp == self._stamp(commit)[0]:
                return commit
        return None

    def begin(self) -> os.stat_result:
        """Forget. Returns the time by the file system's clock, for `keep`."""
        self._file.write_text("\n")
        return self._file.stat()

    def keep(self, commit: str, began: os.stat_result) -> None:
        """Only if all is older than the freeze: two writes in one tick of the clock look alike."""
        with suppress(OSError, LychdError):
            stamp, found = self._stamp(commit)
            if all(s.st_ctime_ns < began.st_ctime_ns and s.st_dev == began.st_dev for s in found):
                self._file.write_text(f"{commit} {stamp}\n")

    def _stamp(self, commit: str) -> tuple[str, list[os.stat_result]]:
        found, root = {}, str(self.folder)
        for name in self._names(commit):
            with suppress(FileNotFoundError):
                found[name] = os.lstat(f"{root}/{name}")
        rows = [
            (name, s.st_ino, s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_mode)
            for name, s in found.items()
        ]
        return files.digest(commit, self.new, rows), [*found.values()]

    def _names(self, commit: str) -> Iterator[str]:
        tracked = contents.entries(self.dream, commit)
        yield from tracked
        folders = {""}  # their times tell of a file that came or went
        for name in tracked:
            while (name := name.rpartition("/")[0]) not in folders:
                folders.add(name)
        yield from sorted(folders)
        yield from _STATE
        for folder in _STATE_FOLDERS:
            yield from (f"{folder}/{name}" for name, _ in files.walk(self.folder / folder))
