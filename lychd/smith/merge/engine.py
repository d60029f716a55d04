"""Try the cheapest method first, and let no result out that the guard refuses."""

from lychd.smith.merge import plain
from lychd.smith.merge.dropped import dropped_lines
from lychd.smith.merge.framing import Framing
from lychd.smith.merge.guard import fault
from lychd.smith.merge.records import Hunk, Merged

MOST_CHARACTERS = 4_000_000


def merge(base: str, ours: str, theirs: str, path: str) -> Merged:
    """Merge the changes that `ours` and `theirs` each made to `base`; `path` gives the kind."""
    texts = (base, ours, theirs)
    if base in (ours, theirs) or ours == theirs:
        text = theirs if ours == base else ours
        return Merged(text, 0, [], [], "", [text])
    framing = Framing.of(*texts)
    if any("\0" in text or len(text) > MOST_CHARACTERS for text in texts):
        return Merged(plain.marked([Hunk(*texts)]), 1, [], [], "it is binary", [Hunk(*texts)])
    bare = [framing.remove(text) for text in texts]
    pieces = framing.restore(plain.by_lines(*bare))
    why = "both sides changed the same lines"
    if not plain.conflicts(pieces) and (why := fault(*texts, plain.marked(pieces), path)):
        pieces = framing.restore(plain.one_hunk(*bare))
    text = plain.marked(pieces, framing.newline)
    return Merged(text, plain.conflicts(pieces), [], dropped_lines(*texts, text), why, pieces)
