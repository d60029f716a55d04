"""Merge blocks of statements. What differs between kinds of file is left to a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from lychd.smith.merge import plain, prose
from lychd.smith.merge.diff import pick
from lychd.smith.merge.inline import spacing
from lychd.smith.merge.plan import Clash, Kept, plan
from lychd.smith.merge.records import Pieces, Unsure
from lychd.smith.merge.statements import Statement, text_of

Block = Sequence[Statement]


class Blocks(ABC):
    method: str

    def __init__(self) -> None:
        self.methods = {self.method}
        self.reasons: list[str] = []  # why each hunk is left

    @abstractmethod
    def parse(self, text: str) -> Block: ...

    @abstractmethod
    def code(self, base: Statement, ours: Statement, theirs: Statement, indent: str) -> str:
        """Merge a logical line that both sides changed."""

    def commute(self, ours: Block, theirs: Block) -> bool:
        return True

    def indent(self, base: Block, ours: Block, theirs: Block, outer: str) -> str | None:
        """The indentation that the whole block shares, where that has a meaning."""
        return None

    def merge(self, base: str, ours: str, theirs: str) -> Pieces:
        return plain.joined(self.block(self.parse(base), self.parse(ours), self.parse(theirs), ""))

    def block(self, base: Block, ours: Block, theirs: Block, outer: str) -> Pieces:
        indent = self.indent(base, ours, theirs, outer)
        pieces: Pieces = []
        for step in plan(base, ours, theirs, self.commute, self.methods):
            if isinstance(step, Clash):
                pieces += self.by_lines(step)
                continue
            try:
                pieces += self.statement(step, indent)
            except Unsure as unsure:
                old, mine, yours = (
                    [one] if one else [] for one in (step.base, step.ours, step.theirs)
                )
                pieces += self.by_lines(Clash(old, mine, yours, str(unsure)))
        return pieces

    def by_lines(self, clash: Clash[Statement]) -> Pieces:
        pieces = plain.by_lines(*map(text_of, (clash.base, clash.ours, clash.theirs)))
        if plain.conflicts(pieces):
            self.reasons.append(clash.why)
        return pieces

    def statement(self, kept: Kept[Statement], indent: str | None) -> Pieces:
        base, ours, theirs = kept.base, kept.ours, kept.theirs
        if indent is None or kept.one.sort in ("#", "end"):
            indent = spacing(*(one.indent if one else None for one in (base, ours, theirs)))
        if not (ours and theirs):
            return [kept.one.moved_to(indent)]
        if not base:
            return self.twins(ours, theirs, indent)
        if base.text == ours.text or theirs.text in (base.text, ours.text):
            return [(theirs if base.text == ours.text else ours).moved_to(indent)]
        return self.changed(base, ours, theirs, indent)

    def changed(self, base: Statement, ours: Statement, theirs: Statement, indent: str) -> Pieces:
        three = base, ours, theirs
        codes = [one.code_at(indent) for one in three]
        if len(set(codes)) < 3:
            code = pick(codes)
        elif base.sort == "#":
            code = prose.remark(*codes)
        else:
            code = self.code(*three, indent)
        return self.around(code, three, indent)

    def around(self, code: str, three: Sequence[Statement], indent: str) -> Pieces:
        base, ours, theirs = three
        return [
            spacing(base.lead, ours.lead, theirs.lead),
            *self.block(base.decorators, ours.decorators, theirs.decorators, indent),
            indent + code,
            *self.block(base.body, ours.body, theirs.body, indent),
        ]

    def twins(self, ours: Statement, theirs: Statement, indent: str) -> Pieces:
        """Both sides added it."""
        if ours.form == theirs.form:
            return [ours.moved_to(indent)]
        if ours.head != theirs.head:
            raise Unsure(f"the sides added different versions of `{ours.key.strip(' =')}`")
        nothing = Statement("", indent, "", ())
        return self.around(ours.code_at(indent), (nothing, ours, theirs), indent)
