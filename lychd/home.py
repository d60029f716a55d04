"""A home: where everything about one body is kept."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lychd import codex, known_good
from lychd.codex import CORE, Codex
from lychd_base import files
from lychd_crypt.dream import Dream
from lychd_crypt.generation import Generation
from lychd_crypt.local import Local
from lychd_snapshots.snapshot import Snapshot


@dataclass(frozen=True)
class Home:
    root: Path

    @property
    def codex_file(self) -> Path:
        return self.root / "codex.toml"

    @property
    def journal_file(self) -> Path:
        return self.root / "journal.db"

    @property
    def entity(self) -> Path:
        """What belongs to the Vessel's extensions and the gateway. The body cannot see it."""
        return self.root / "entity"

    @property
    def state_file(self) -> Path:
        return self.entity / "state.db"

    @property
    def has_body(self) -> bool:
        return (self.crypt / "current").is_symlink()

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def crypt(self) -> Path:
        return self.root / "crypt"

    @property
    def snapshots(self) -> Path:
        return self.root / "snapshots"

    @property
    def tomb(self) -> Path:
        return self.root / "tomb"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def control(self) -> Path:
        """Locks, and the bell that wakes the Reactor."""
        return self.root / "run"

    @property
    def ask(self) -> Path:
        """The body creates this file to ask for a cycle. It may write to the file's folder."""
        return self.root / "asks" / "cycle"

    @property
    def is_itself(self) -> bool:
        """Whether the body is LychD. It is no setting: only `init --self` brings that about."""
        return known_good.is_kept(self.root)

    def codex(self) -> Codex:
        return codex.parse(codex.read_text(self.codex_file), self.codex_file)

    def adopted(self) -> list[Path]:
        """The checkout that this home was made from, if it was."""
        note = self.crypt / "adopted-from"
        return [Path(note.read_text())] if note.exists() else []

    def dream(self, name: str) -> Dream:
        return Dream(self.crypt / "dream" / _repository(name), self.crypt / "jj")

    def local(self, name: str, settings: Codex | None = None) -> Local:
        folder = self.crypt / _repository(name)
        private = self.private(settings, folder) if settings and name == CORE else ()
        return Local(folder, self.dream(name), private)

    def secret_file(self, name: str) -> Path:
        return self.root / Path(name).expanduser()

    def secret_files(self, settings: Codex) -> list[Path]:
        return [self.secret_file(s.file) for s in settings.secrets.values() if s.file]

    def private(self, settings: Codex, sources: Path) -> list[str]:
        """The paths within a folder of the body's sources that must never be committed."""
        inside = (path for path in self.secret_files(settings) if path.is_relative_to(sources))
        return [*settings.linked, *(str(path.relative_to(sources)) for path in inside)]

    def generation(self, number: int) -> Generation:
        return Generation(self.crypt / "generations" / str(number))

    def generations(self) -> list[Generation]:
        names = (path.name for path in (self.crypt / "generations").iterdir())
        return [self.generation(number) for number in sorted(map(int, filter(str.isdigit, names)))]

    def active(self) -> Generation:
        return self.generation(int(Path(os.readlink(self.crypt / "current")).name))

    def activate(self, number: int) -> None:
        files.link(self.crypt / "current", Path("generations", str(number)))

    def stores(self, names: Iterable[str]) -> dict[str, Path]:
        return {name: self.data / name for name in names}  # an absolute name stays as it is

    def anchor(self, cycle: int) -> Snapshot:
        return Snapshot(self.snapshots / f"anchor-{cycle}")

    def save_point(self, cycle: int) -> Snapshot:
        return Snapshot(self.snapshots / f"save-point-{cycle}")

    def state_save_point(self, cycle: int) -> Snapshot:
        """Of the extensions' state, which goes back only where the earlier code needs that."""
        return Snapshot(self.snapshots / f"save-point-{cycle}-state")

    def displaced(self, cycle: int, suffix: str = "") -> Snapshot:
        """The data as it was before going back changed it."""
        return Snapshot(self.snapshots / f"displaced-{cycle}{suffix}")

    def kept(self, generation: int) -> Path:
        """What the body wrote inside a generation."""
        return self.snapshots / f"written-in-generation-{generation}"

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        self.tomb.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.tomb))
        try:
            yield folder
        finally:
            files.remove(folder)


def _repository(name: str) -> Path:
    return Path(CORE) if name == CORE else Path("extensions", name)
