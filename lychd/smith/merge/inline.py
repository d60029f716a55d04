"""Merge inside one logical line: by token, and between brackets by element."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lychd.smith.merge import prose, versions
from lychd.smith.merge.diff import pick
from lychd.smith.merge.parts import Element, Part, code_of, listed, parse
from lychd.smith.merge.plan import Clash, Kept, plan
from lychd.smith.merge.records import Unsure
from lychd.smith.merge.tokens import TOML, Lexer, is_string

_ONE_SIDE_ONLY = {
    "a number": re.compile(r"\d"),
    "the logic of a condition": re.compile(r"(not|and|or|is|[<>]=?|[=!]=)$"),
}


def spacing(base: str | None, ours: str | None, theirs: str | None) -> str:
    """Merge white space that may hold comments. None stands for a version without the item."""
    if ours is None or theirs is None:
        return ours or theirs or ""
    old = base or ""
    if len({old, ours, theirs}) < 3:
        return pick((old, ours, theirs))
    notes = prose.remark(*(" ".join(text.split()) for text in (old, ours, theirs)))
    fitting = [text for text in (ours, theirs) if " ".join(text.split()) == notes]
    return max(fitting) if fitting else prose.remark(old, ours, theirs)


@dataclass
class Inline:
    lexer: Lexer
    methods: set[str]

    def line(self, base: str, ours: str, theirs: str) -> str:
        parts, endings = zip(
            *(parse(code, self.lexer) for code in (base, ours, theirs)), strict=True
        )
        versions.refuse_remarked([code_of(own) for own in parts], endings)
        return self.parts(*parts) + spacing(*endings)

    def parts(self, base: list[Part], ours: list[Part], theirs: list[Part]) -> str:
        texts = [code_of(parts) for parts in (base, ours, theirs)]
        if len(set(texts)) < 3:
            return pick(texts)
        # Two such changes may each be a fix of the same thing, and together too much.
        for what, pattern in _ONE_SIDE_ONLY.items():
            pick(
                ([p.token for p in own if pattern.match(p.token)] for own in (base, ours, theirs)),
                why=f"both sides changed {what}",
            )
        text = ""
        for step in plan(base, ours, theirs, lambda *_: False, self.methods, touching=True):
            if isinstance(step, Clash):
                text += self._clash(step, text)
            else:
                text += self._part(step, text)
                self.methods |= set() if step.base else {"tokens in a line"}
        return text

    def _clash(self, clash: Clash[Part], before: str) -> str:
        runs = clash.base, clash.ours, clash.theirs
        if not all(len(run) == 1 and is_string(run[0].token) for run in runs):
            raise Unsure(clash.why)
        merged = versions.literal(before, *(run[0].token for run in runs), methods=self.methods)
        return spacing(*(run[0].lead for run in runs)) + merged

    def _part(self, kept: Kept[Part], before: str) -> str:
        base, ours, theirs = kept.base, kept.ours, kept.theirs
        if not (base and ours and theirs):
            if ours and theirs and ours.form != theirs.form:
                raise Unsure("both sides changed the same code")
            return kept.one.lead + kept.one.code
        lead, codes = (
            spacing(base.lead, ours.lead, theirs.lead),
            (base.code, ours.code, theirs.code),
        )
        if len(set(codes)) < 3:
            return lead + pick(codes)
        if base.token == "(" and not base.is_call and versions.is_named(before):
            return lead + versions.literal(before, *codes, methods=self.methods)
        if base.closing:
            return lead + self._brackets(base, ours, theirs)
        if ours.form == base.form or theirs.form in (base.form, ours.form):
            return lead + (theirs if ours.form == base.form else ours).code
        return lead + prose.string(*codes, documents=not before, methods=self.methods)

    def _brackets(self, base: Part, ours: Part, theirs: Part) -> str:
        three = base, ours, theirs
        if base.token == "(" and all(
            one.code.lstrip("-")[:1].isdigit() for part in three for one in part.elements
        ):  # a size, a date, a colour: one value
            pick((part.form for part in three), why="both sides changed a number")
        steps = plan(
            base.elements, ours.elements, theirs.elements,
            lambda left, right: self._commute(three, [*left, *right], bool(left and right)),
            self.methods,
        )  # fmt: skip
        kept = [one for step in steps for one in self._settled(step)]
        if len(base.elements) > 2 and all(_in_order(part.elements) for part in three):
            kept.sort(key=lambda step: step.one.code[1:])
        elements = _evenly_spaced([self._element(one) for one in kept], three)
        last_comma = pick(bool(part.elements and part.elements[-1].comma) for part in three)
        if len(elements) == 1 and base.token == "(" and not base.is_call:
            last_comma = any(one.comma for one in [*ours.elements, *theirs.elements])
        self.methods.add("arguments" if base.is_call else "collections")
        closing = spacing(*(part.closing[:-1] for part in three)) + base.closing[-1]
        return base.token + listed(elements, closing, last_comma, spacing(*(p.note for p in three)))

    def _settled(self, step: Kept[Element] | Clash[Element]) -> list[Kept[Element]]:
        if isinstance(step, Kept):
            return [step]
        if len(step.base) == len(step.ours) == len(step.theirs) == 1:
            return [Kept(step.base[0], step.ours[0], step.theirs[0])]
        raise Unsure(step.why)

    def _commute(self, three: Sequence[Part], new: Sequence[Element], both: bool) -> bool:
        """Where a position has a meaning, two new elements cannot both have it."""
        holder = three[0]
        if not both or all(one.unique for one in new):
            return True
        if (holder.is_call and self.lexer is not TOML) or any(one.is_command for one in three):
            return False
        if holder.token == "(":  # a tuple is a list only if its elements are of one kind
            kinds = {_kind(one) for one in [*holder.elements, *new]}
            return len(kinds) == 1 and holder.previous not in ("return", "yield", "%", "for")
        return True

    def _element(self, kept: Kept[Element]) -> Element:
        three = kept.base, kept.ours, kept.theirs
        lead = spacing(*(one.lead if one else None for one in three))
        note = spacing(*(one.note if one else None for one in three))
        merged = replace(kept.one, lead=lead, note=note)
        if kept.base and kept.ours and kept.theirs:
            versions.refuse_remarked(
                [one.code for one in three if one], [one.note for one in three if one]
            )
            merged.code = self.parts(kept.base.parts, kept.ours.parts, kept.theirs.parts)
        elif len({self.lexer.form(one.code) for one in three if one}) > 1:
            raise Unsure(f"the sides added `{kept.one.key}` with different values")
        return merged


def _in_order(elements: list[Element]) -> bool:
    """Whether this is a sorted collection of strings."""
    texts = [one.code[1:] for one in elements if one.member and one.code[0] in "'\""]
    return len(texts) == len(elements) and texts == sorted(texts)


def _kind(element: Element) -> str:
    first = element.code[:1]
    return "string" if is_string(element.code) else "name" if first.isidentifier() else first


def _evenly_spaced(elements: list[Element], three: Sequence[Part]) -> list[Element]:
    """An element that came first in its own list may not be first now, and the reverse."""
    filled = [part.elements for part in three if part.elements]
    broken = [all("\n" in one.lead for one in part.elements) for part in three]
    line = next((found[0] for own in filled[::-1] for one in own
                 if (found := re.search(r"\r?\n[ \t]*\Z", one.lead))), "")  # fmt: skip
    one_a_line = len(filled) == 3 and pick(broken)
    for at, element in enumerate(elements):
        if "#" in element.lead:
            continue
        if one_a_line or (at and elements[at - 1].note):
            element.lead = element.lead if "\n" in element.lead else line
        elif at == 0 and all(not own[0].lead for own in filled):
            element.lead = ""
        elif at and not element.lead and any(own[0].parts is element.parts for own in filled):
            element.lead = " "
    return elements
