"""Split a Markdown file, such as SOUL.md or AGENTS.md, at its main headings."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from lychd_scaffold.blocks import Kind, kind_of, tidy

# Only where it begins as YAML or TOML does: a file may also begin with a rule, and prose.
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)\n(?:#.*\n)*[\w-]+ ?[:=].*\n(?:(?:[\w-]+ ?[:=]|[ \t#\[-]).*\n|\n)*?\1(?:\n|$)"
)
_RULES = re.compile(r"(?:\n\n[-*_]{3,})+$")


@dataclass(frozen=True)
class Section:
    name: str
    kind: Kind
    text: str


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:45].strip("-")


def sections(text: str, prefix: str) -> list[Section]:
    """What comes before the first main heading is called PREFIX, and the rest PREFIX-HEADING."""
    text = tidy(text.replace("\xa0", " "))  # after `##`, that would hide a heading
    if front := _FRONT_MATTER.match(text):
        text = text[front.end() :].lstrip("\n")
    tokens = MarkdownIt().disable("inline").parse(text)
    headings = [
        (int(token.tag[1]), token.map[0], tokens[at + 1].content)
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    if headings and all(headings[0][0] < depth for depth, _, _ in headings[1:]):
        del headings[0]  # the title
    main = max(2, min((depth for depth, _, _ in headings), default=0))
    starts = [(0, ""), *((line, title) for depth, line, title in headings if depth <= main)]
    lines = text.split("\n")
    usual = kind_of(prefix, "commitments")
    found: dict[str, Section] = {}
    for at, (start, title) in enumerate(starts):
        end = starts[at + 1][0] if at + 1 < len(starts) else len(lines)
        body = _RULES.sub("", "\n".join(lines[start:end]).strip("\n"))
        name = first = f"{prefix}-{slug(title) or 'section'}" if at else prefix
        count = 1
        while name in found:
            name = f"{first}-{(count := count + 1)}"
        if body:
            found[name] = Section(name, kind_of(slug(title), usual), body)
    return [*found.values()]
