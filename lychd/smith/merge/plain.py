"""The ordinary merge by lines, and the marking of what is left."""

from itertools import groupby, takewhile

from lychd.smith.merge.diff import lines, pick, stretches
from lychd.smith.merge.records import Hunk, Pieces, Unsure


def by_lines(base: str, ours: str, theirs: str) -> Pieces:
    pieces: Pieces = []
    for texts in stretches(lines(base), lines(ours), lines(theirs)):
        try:
            pieces.append(pick(texts))
        except Unsure:
            pieces.append(Hunk(*texts))
    return joined(pieces)


def one_hunk(base: str, ours: str, theirs: str) -> Pieces:
    """Everything from the first difference to the last."""

    def shared(texts: list[list[str]]) -> list[str]:
        rows = zip(*texts, strict=False)
        return [row[0] for row in takewhile(lambda row: len(set(row)) == 1, rows)]

    texts = [lines(text) for text in (base, ours, theirs)]
    head = shared(texts)
    tail = shared([text[len(head) :][::-1] for text in texts])[::-1]
    middles = ("".join(text[len(head) : len(text) - len(tail)]) for text in texts)
    return joined(["".join(head), Hunk(*middles), "".join(tail)])


def joined(pieces: Pieces) -> Pieces:
    """With no empty text, and no two texts in a row."""
    found: Pieces = []
    for is_text, group in groupby(filter(None, pieces), lambda piece: isinstance(piece, str)):
        run = list(group)
        found += ["".join(map(str, run))] if is_text else run
    return found


def conflicts(pieces: Pieces) -> int:
    return sum(isinstance(piece, Hunk) for piece in pieces)


def marked(pieces: Pieces, newline: str = "\n") -> str:
    def mark(hunk: Hunk) -> str:
        parts = {"<<<<<<< ours": hunk.ours, "||||||| base": hunk.base, "=======": hunk.theirs}
        return "".join(
            marker + newline + text + (newline if text and text[-1] != "\n" else "")
            for marker, text in (parts | {">>>>>>> theirs": ""}).items()
        )

    return "".join(piece if isinstance(piece, str) else mark(piece) for piece in pieces)
