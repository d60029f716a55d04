"""Read the ends of logs, and follow them through a rotation."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

MOST_READ = 16 << 20  # bytes of one log at a time
Line = tuple[str, str]  # with its log's name


class Tail:
    def __init__(self, path: Path) -> None:
        self.path, self._position = path, 0

    def last(self, count: int) -> list[Line]:
        self._position = max(self._size() - MOST_READ, 0)
        return self.more()[-count:] if count else self.more()[:0]

    def more(self) -> list[Line]:
        """Whole lines only. A log is rotated by copying and emptying it."""
        data = b""
        if self._size() < self._position:
            data, self._position = _read(Path(f"{self.path}.1"), self._position), 0
        fresh = _read(self.path, self._position)
        whole = fresh if len(fresh) == MOST_READ else fresh[: fresh.rfind(b"\n") + 1]
        self._position += len(whole)
        text = (data + whole).decode(errors="replace").replace("\r\n", "\n")
        return [(self.path.stem, line) for line in text.removesuffix("\n").split("\n") if text]

    def _size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0


def _read(path: Path, position: int) -> bytes:
    try:
        with path.open("rb") as file:
            return os.pread(file.fileno(), MOST_READ, position)
    except FileNotFoundError:
        return b""


def follow(tails: dict[Path, Tail], paths: Callable[[], list[Path]]) -> Iterator[Line]:
    """For ever. An update may bring further processes, so `paths` is asked again."""
    while True:
        for path in paths():
            yield from tails.setdefault(path, Tail(path)).more()
        time.sleep(0.1)
