"""What a back end made of a project, kept so that the same commit need not be built again."""

import base64
import hashlib
import json
import stat
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lychd.body import Body
from lychd_base import files
from lychd_crypt.generation import Generation

SIZE_LIMIT = 1 << 20
_HERE = "\0"  # stands for the generation's place in the home, which an editable wheel names

Listing = dict[str, tuple[int, int, int]]


@dataclass(frozen=True)
class Receipt:
    wheel: str
    members: dict[str, str]
    written: dict[str, str | None]  # into the sources, by the build; None is a folder


@dataclass
class Receipts:
    made: dict[str, Receipt] = field(default_factory=dict)  # by all that went into the build
    asked_for: dict[str, list[str]] = field(default_factory=dict)  # by each project's back end

    @classmethod
    def of(cls, generation: Generation) -> "Receipts":
        if not _file(generation).exists():
            return cls()
        stored = json.loads(_file(generation).read_bytes())
        return cls({k: Receipt(**one) for k, one in stored["made"].items()}, stored["asked_for"])

    def save(self, generation: Generation) -> None:
        _file(generation).write_text(json.dumps(asdict(self)))


def listing(tree: Path) -> Listing:
    return {
        name: (0, 0, 0) if stat.S_ISDIR(s.st_mode) else (s.st_mode, s.st_size, s.st_mtime_ns)
        for name, s in files.walk(tree, "__pycache__".__eq__)
    }


def take(body: Body, wheel: Path, tree: Path, before: Listing) -> Receipt | None:
    """None unless all that it made is plain text, which alone can be moved to another place."""
    after = listing(tree)
    made = {name: found for name, found in after.items() if before.get(name) != found}
    is_plain = all(mode in (0, stat.S_IFREG | 0o644) for mode, _, _ in made.values())
    if not is_plain or before.keys() - after.keys() or not wheel.name.endswith("-none-any.whl"):
        return None

    def text(data: bytes) -> str:
        if _HERE in (found := data.decode()):
            raise UnicodeError
        return found.replace(_place(body), _HERE)

    with zipfile.ZipFile(wheel) as archive:
        members = [one for one in archive.infolist() if not one.is_dir()]
        sizes = [*(one.file_size for one in members), *(size for _, size, _ in made.values())]
        if sum(sizes) > SIZE_LIMIT or any(_is_a_program(one) for one in members):
            return None
        try:
            return Receipt(
                wheel.name,
                {one.filename: text(archive.read(one)) for one in members},
                {n: text((tree / n).read_bytes()) if made[n][0] else None for n in made},
            )
        except UnicodeError:
            return None


def _is_a_program(member: zipfile.ZipInfo) -> bool:
    """An installer makes scripts executable by itself."""
    return bool(member.external_attr >> 16 & 0o111) and ".data/scripts/" not in member.filename


def replay(body: Body, receipt: Receipt, tree: Path, out: Path) -> Path:
    """Leave the sources as the build did, and return its wheel."""

    def data(text: str) -> bytes:
        return text.replace(_HERE, _place(body)).encode()

    for name, text in receipt.written.items():
        files.remove(tree / name)  # it may be a link
        if text is None:
            (tree / name).mkdir()
        else:
            (tree / name).write_bytes(data(text))
    out.mkdir()
    members = {name: data(text) for name, text in receipt.members.items()}
    for record in [name for name in members if name.partition("/")[2] == "RECORD"]:
        lines = [_recorded(name, content) for name, content in members.items() if name != record]
        members[record] = "".join([*lines, f"{record},,\n"]).encode()
    with zipfile.ZipFile(out / receipt.wheel, "w") as archive:
        for name, content in members.items():
            archive.writestr(member := zipfile.ZipInfo(name), content)
            member.external_attr = (stat.S_IFREG | 0o644) << 16
    return out / receipt.wheel


def _recorded(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    quoted = name.replace('"', '""')
    return f'"{quoted}",sha256={digest},{len(content)}\n'


def _place(body: Body) -> str:
    """Only the part that LychD names: the rest of the path may be written with escapes."""
    return f"/{body.generation.folder.relative_to(body.home.root)}/"


def _file(generation: Generation) -> Path:
    return generation.folder / "receipts.json"  # where the body cannot see it
