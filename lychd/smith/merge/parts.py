"""A logical line as tokens and bracketed lists, keeping every character."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lychd.smith.merge import versions
from lychd.smith.merge.align import Form, Item
from lychd.smith.merge.records import Unsure
from lychd.smith.merge.tokens import TOML, Lexer, follows_value, is_string

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPTION = re.compile(r"""f?['"]--?[A-Za-z]""")


@dataclass(eq=False)
class Part(Item):
    """A token, or an opening bracket with all that it holds."""

    lexer: Lexer
    lead: str  # spacing and comments before it
    token: str
    previous: str = ""
    note: str = ""  # a comment on the bracket's line
    elements: list["Element"] = field(default_factory=list)
    closing: str = ""  # the bracket, and the spacing and comments before it

    def __post_init__(self) -> None:
        if self.token in _CLOSERS:
            self.key = self.previous + self.token
        elif is_string(self.token) and "\n" in self.token:
            self.key = "text"

    @cached_property
    def code(self) -> str:
        return self.token + self.note + "".join(one.text for one in self.elements) + self.closing

    @cached_property
    def form(self) -> Form:  # type: ignore[override]
        return self.lexer.form(self.lead + self.code)

    @property
    def is_call(self) -> bool:
        return self.token != "{" and follows_value(self.previous)

    @property
    def is_command(self) -> bool:
        """In `["-n", "1"]`, an element may belong to the one before it."""
        return self.token != "{" and any(_OPTION.match(one.code) for one in self.elements)

    @property
    def can_move(self) -> bool:
        return False

    def likeness(self, new: Item) -> float:
        """Only its key says that changed brackets are the same: not so in `f(a)` and `g(f(a))`."""
        return 0


@dataclass(eq=False)
class Element(Item):
    """What stands between two commas."""

    lexer: Lexer
    lead: str
    parts: list[Part]
    comma: str = ""  # with any spacing before it
    note: str = ""  # a comment that ends its line

    def name(self, holder: Part) -> None:
        first, second = (*(part.token for part in self.parts), "")[:2]
        self.member = not holder.is_call and not first[0].isdigit()
        if second == "=" or (second == ":" and holder.token != "["):
            self.key, self.unique = first.strip("'\""), True
        elif not second and is_string(first) and not holder.is_call:
            self.key = versions.package(first.strip("'\""), bare=self.lexer is TOML)
            self.unique = bool(self.key)
        elif not second and first.isidentifier() and holder.is_call:
            self.key = first  # a parameter, which may gain a type or a default

    @cached_property
    def code(self) -> str:
        return code_of(self.parts)

    @cached_property
    def text(self) -> str:
        return self.lead + self.code + self.comma + self.note

    @cached_property
    def form(self) -> Form:  # type: ignore[override]
        return self.lexer.form(self.lead + self.code + self.note)


def code_of(parts: Sequence[Part]) -> str:
    return "".join(part.lead + part.code for part in parts)


def parse(code: str, lexer: Lexer) -> tuple[list[Part], str]:
    """The parts, and the spacing and comment that follow them."""
    pending = lexer.spaced.findall(code)[::-1]
    found: list[Part] = []
    while pending[-1][1]:
        found.append(_part(pending, lexer, found))
    return found, pending[-1][0]


def _part(pending: list[tuple[str, str]], lexer: Lexer, before: list[Part]) -> Part:
    previous = (before[-1].closing[-1:] or before[-1].token) if before else ""
    part = Part(lexer, *pending.pop(), previous)
    if part.token not in _CLOSERS:
        return part
    closer = _CLOSERS[part.token]
    while True:
        spacing, token = pending.pop()
        note = found[0] if (found := re.match(r"[ \t]*#[^\r\n]*", spacing)) else ""
        (part.elements[-1] if part.elements else part).note = note
        if token == closer:
            part.closing = spacing[len(note) :] + closer
            if part.is_command:
                for one in filter(lambda one: one.member, part.elements):
                    one.key, one.unique, one.member = "", False, False
            return part
        pending.append(("", token))
        part.elements.append(element := Element(lexer, spacing[len(note) :], []))
        binding = 0  # the commas of `lambda a, b:` and `for a, b in` part no elements
        while (token := pending[-1][1]) != closer and (token != "," or binding):
            if not token:
                raise Unsure("a bracket is not closed")
            binding += (token in ("lambda", "for")) - (binding and token in (":", "in"))
            element.parts.append(_part(pending, lexer, element.parts))
        if token == ",":
            element.comma = "".join(pending.pop())
        if element.parts:
            element.name(part)


def listed(elements: Sequence[Element], closing: str, last_comma: bool, note: str = "") -> str:
    """The inside of a list, from elements that may each have stood in another one."""
    text, open_comment = note, bool(note)
    for at, element in enumerate(elements):
        comma = (element.comma or ",") if last_comma or at < len(elements) - 1 else ""
        if open_comment and not re.match(r"\r?\n", element.lead):
            raise Unsure("a comment would swallow code")
        text += element.lead + element.code + comma + element.note
        open_comment = bool(element.note)
    if open_comment and "\n" not in closing:
        raise Unsure("a comment would swallow code")
    return text + closing
