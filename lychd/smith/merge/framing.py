"""Line ends, the byte order mark and the final newline, which are merged apart from the text."""

from dataclasses import dataclass

from lychd.smith.merge.diff import pick
from lychd.smith.merge.records import Hunk, Pieces

BOM = "\ufeff"


@dataclass(frozen=True)
class Framing:
    bom: bool
    crlf: bool
    unended: bool
    converted: bool  # one side changed the line ends

    @classmethod
    def of(cls, base: str, ours: str, theirs: str) -> "Framing":
        texts = (base, ours, theirs)
        crlf = [2 * text.count("\r\n") > text.count("\n") for text in texts]
        return cls(
            bom=pick(text.startswith(BOM) for text in texts),
            crlf=pick(crlf),
            unended=pick(text[-1:] not in ("", "\n") for text in texts),
            converted=len({own for own, text in zip(crlf, texts, strict=True) if "\n" in text}) > 1,
        )

    @property
    def newline(self) -> str:
        return "\r\n" if self.crlf else "\n"

    def remove(self, text: str) -> str:
        text = text.removeprefix(BOM)
        if self.converted:
            text = text.replace("\r\n", "\n").replace("\n", self.newline)
        return text + self.newline if text and text[-1] != "\n" else text

    def restore(self, pieces: Pieces) -> Pieces:
        pieces = pieces.copy()
        if self.unended and pieces and isinstance(last := pieces[-1], str):
            pieces[-1] = last.removesuffix(self.newline)
        if self.bom and pieces and isinstance(first := pieces[0], Hunk):
            # A marker must begin its line.
            pieces[0] = Hunk(BOM + first.base, BOM + first.ours, BOM + first.theirs)
        elif self.bom:
            pieces.insert(0, BOM)
        return pieces
