"""What the old version says about a name that it means to drop, and which names it suggests."""

import ast
import re
from collections.abc import Iterator, Sequence

from lychd.smith.api import syntax
from lychd.smith.api.scopes import Binding
from lychd.smith.api.syntax import Def
from lychd.smith.api.things import Instance
from lychd.smith.api.world import World

TEXT_KEPT = 600
_DEPRECATES = re.compile(r"deprecat|renamed|moved to|alias (of|for)|will be removed", re.I)
_ON_ANY_USE = {"__init__", "__new__", "__init_subclass__", "__getattr__", "__getattribute__"}
_CUE = re.compile(
    r"\b(use|using|import|call|renamed|moved|favou?r of|replaced (by|with)|superseded by|"
    r"alias (of|for)|is now|now called|switch to)\b",
    re.I,
)
_REFUSAL = re.compile(r"\b(not|never|n't|avoid|stop|no longer) *$", re.I)
_FILLER = re.compile(
    r"to|the|a|an|new|it|this|them|directly|Python|s|built|in|standard|library|function|method|"
    r"builtin|class|module|attribute|property|constant|package|raise|from|as|import|its|into"
)
_NAME = re.compile(r"(?<![\w.])\.?([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)")


def text_of(node: ast.AST) -> str:
    """The words of a warning or a decorator. Names that it is handed count as suggestions."""
    if isinstance(node, ast.JoinedStr):
        return "".join(syntax.string(part) or "{}" for part in node.values)
    if isinstance(node, ast.keyword) and re.search("alt|new|repl|instead|use", node.arg or ""):
        return f"Use {syntax.dotted(node.value) or text_of(node.value)}"
    words = syntax.string(node) or " ".join(map(text_of, ast.iter_child_nodes(node)))
    return " ".join(words[: 4 * TEXT_KEPT].split())


def warnings_in(node: ast.AST) -> Iterator[tuple[str, bool]]:
    """Each warning's text, and whether it is given whatever the arguments."""
    direct = getattr(node, "body", [])
    for statement in syntax.statements(node):
        if isinstance(statement, ast.Expr) and syntax.is_warning(statement):
            named = [  # a message that is put together first
                one.value
                for one in syntax.statements(node)
                if isinstance(one, ast.Assign)
                and syntax.reads(statement, syntax.dotted(one.targets[0]))
            ]
            if "deprecat" in (whole := "".join(map(ast.dump, [statement, *named]))).lower() or (
                re.search("Future|Removed", whole) or _DEPRECATES.search(whole)
            ):
                yield " ".join(map(text_of, [*named[-1:], statement])).strip(), statement in direct


def paragraphs(node: ast.AST) -> list[str]:
    """Those of a docstring that tell of a deprecation."""
    text = re.sub(r"(\.\. deprecated::.*)\n\n", r"\1\n", syntax.docstring(node)[:20_000])
    parts = [" ".join(part.split()) for part in re.split(r"\n\s*\n|\n(?=:param)", text)]
    return [part for part in parts if _DEPRECATES.search(part)]


def about(world: World, trail: Sequence[Binding], name: str) -> list[str]:
    """The notices on a name's way from where it is used to where it is defined."""
    found: list[str] = []
    for binding in trail:
        node = binding.node
        holders = [node]
        if binding.value and isinstance(thing := world.value([binding]), Instance):
            holders.append(thing.of.scope.node)
        for holder in holders[:]:
            if isinstance(holder, ast.ClassDef):
                holders += [m for m in holder.body if isinstance(m, Def) and m.name in _ON_ANY_USE]
        for holder in holders:
            warned = warnings_in(holder)
            found += [text for text, always in warned if always or syntax.mentions(text, name)]
        marks = [*getattr(node, "decorator_list", ()), *filter(None, [binding.value])]
        for mark in marks:
            if syntax.is_warning(mark) and not re.search("arg|param", syntax.last_name(mark)):
                found.append(text_of(mark))
        if isinstance(node, ast.expr):  # an entry in a table of deprecated names
            texts = syntax.strings(node)  # with this name among them, the rest are its fellows
            found += [t if " " in t else f"Use {t}" for t in texts if name not in texts]
        given = [one.arg for one in syntax.parameters(node)] if isinstance(node, Def) else []
        found += [
            text
            for text in paragraphs(node)
            if not re.match(r":param|\.\. version", text)
            and not any(f"`{one}`" in text for one in given)
        ]
    return [text[:TEXT_KEPT] for text in dict.fromkeys(found) if text]


def about_modules(trail: Sequence[Binding]) -> list[str]:
    """The notices on the whole modules along that way."""
    trees = dict.fromkeys(binding.scope.source.tree for binding in trail)
    found = [text for tree in trees for text, always in warnings_in(tree) if always]
    found += [text for tree in trees for text in paragraphs(tree)]
    return [text[:TEXT_KEPT] for text in found]


def subject(text: str) -> str:
    """The part that says what is deprecated."""
    verdict = _DEPRECATES.search(text)  # before it, "import" and "use" are part of the subject
    cue = _CUE.search(text, verdict.start() if verdict else 1) or verdict
    return text[: cue and cue.start()]


def suggested(text: str) -> list[list[str]]:
    """For each "use X", "renamed to X" and the like: X, and any further names offered with it."""
    text = re.sub(r":(py:)?\w+:(?=`)|[~!](?=[\w.])", "", text)
    text = re.sub(r"`[^`<]*<([\w.]+)>`", r"`\1`", text)
    text = re.sub(r"`[\w-]+`", lambda name: name[0].replace("-", "_"), text)  # a distribution
    offers = []
    for cue in _CUE.finditer(text):
        if _REFUSAL.search(text[: cue.start()]):
            continue
        clause = re.split(r"\.(?:\s|$)|;|\binstead\b|, (?=the|which|it|as)", text[cue.end() :])[0]
        if re.search(r"\w\([^)]*=|\)\.\w", clause):
            continue  # a recipe, not another name for the same thing
        words = _NAME.findall(re.sub(r"\([^()]*\)", "", clause))
        names = [word for word in words if not _FILLER.fullmatch(word)]
        if spelt := re.search(r"from\W+([\w.]+)\W+import\W+(\w+)", clause):
            offers.append([f"{spelt[1]}.{spelt[2]}"])
        elif names[1:] and re.search(rf"{re.escape(names[0])}\W+(from|in)\W", clause):
            offers += [[f"{names[1]}.{names[0]}"], names[:1]]
        elif names:
            further = re.findall(r"\b(?:and|or)\W+([A-Za-z_][\w.]*\w)", clause)
            offers.append([names[0], *further])
    return offers
