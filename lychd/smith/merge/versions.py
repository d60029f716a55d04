"""Version numbers and requirements: when the higher one stands for both."""

import re
from collections.abc import Sequence
from operator import le

from packaging.version import Version

from lychd.smith.merge.diff import pick
from lychd.smith.merge.records import Unsure

_NUMBER = re.compile(r"(?<![\w.])v?\d+(?:\.\d+)*(?:[-_.]?(?:alpha|beta|rc|a|b|c|dev|post)\d*)*\+?")
_BOUND = r"(?:===?|[<>~!]=|[<>^~])\s*\d[\w.*+!-]*"
_REQUIREMENT = re.compile(
    rf"(?s)([A-Za-z0-9][\w.-]*\s*(?:\[[^]]*\]\s*)?|)((?:{_BOUND}(?:\s*,\s*{_BOUND})*)?)(.*)"
)
_TUPLE = re.compile(r"\(\s*((?>(?:\d+\s*,?\s*){2,}))(?:['\"](\w+)['\"]\s*,?\s*(\d*))?\s*\)")
_STAGES = {"candidate": "rc", "final": "+final"}
_OWN = ("version", "version_info", "version_tuple", "release", "released")


def _parse(text: str) -> Version | None:
    if found := _TUPLE.fullmatch(text):
        stage = found[2] or ""
        text = ".".join(re.findall(r"\d+", found[1])) + _STAGES.get(stage, stage) + (found[3] or "")
    try:
        return Version(re.sub(r"\+$", "+next", text))
    except ValueError:
        return None


def blanked(line: str) -> str:
    return _NUMBER.sub("", line)


def subject(line: str) -> str:
    """The same for two lines that give versions of the same thing."""
    return is_named(line.partition("=")[0] + "=") or blanked(line)


def is_raised(old: str, new: str) -> bool:
    """Whether two lines of one subject name a version, and a higher one in `new`."""
    before, after = ([*filter(None, map(_parse, _NUMBER.findall(line)))] for line in (old, new))
    pin = r"""(^|["'])\s*[\w.\[\],-]+\s*[<>=~]=|[<^~]\d"""
    return before < after and bool(re.search(f"(?i)version|release|{pin}", old))


def is_named(before: str) -> str:
    """The name, if this code is about to give a value to one that says it is a version."""
    found = re.search(r"([\w-]+)['\"]?\s*(?::[^=]+=|[:=])\s*\Z", before[-200:])
    name = found[1].strip("_").lower() if found else ""
    return name if name in _OWN or re.search(r"[-_]version$|^minversion$", name) else ""


def literal(before: str, base: str, ours: str, theirs: str, *, methods: set[str]) -> str:
    """Merge a string or tuple that both sides changed, if it is a version or a requirement."""
    insides = [re.sub(r"^u?(['\"])(.*)\1$", r"\2", text) for text in (base, ours, theirs)]
    old, mine, yours = map(_parse, insides)
    if (name := is_named(before)) and old and mine and yours and mine != yours:
        if name not in _OWN and not (
            all("." in text for text in insides) and old < min(mine, yours)
        ):
            raise Unsure("both sides changed the same value")
        methods.add("higher version")
        return ours if mine > yours else theirs
    if not any(_split(text)[1] for text in insides) or base[0] == "(":
        raise Unsure("both sides changed the same value")
    merged = requirement(*insides, methods=methods)
    quote = next((text[-1] for text in (ours, theirs) if text[-1] not in merged), "")
    if not quote or "\\" in merged or any(text[0] not in "'\"" for text in (base, ours, theirs)):
        raise Unsure("both sides changed the same value")
    return quote + merged + quote


def _split(text: str) -> tuple[str, str, str]:
    """The name with its extras, the bounds, and the rest."""
    found = _REQUIREMENT.fullmatch(text)
    assert found
    name, bounds, rest = found.groups()
    return (name, bounds, rest) if re.match(r"\s*(?:[;#@\\]|--|$)", rest) else ("", "", text)


def package(text: str, *, bare: bool) -> str:
    """What a requirement is for; "" if it is none. With `bare`, it need have no bounds."""
    name, bounds, rest = _split(text)
    if not name or not (bare or bounds):
        return ""
    marker = re.match(r"\s*;[^#\\\n]*", rest)
    name = re.sub(r"[-_.]+", "-", name.partition("[")[0].strip()).lower()
    return name + (re.sub(r"[\s'\"]", "", marker[0]) if marker else "")


def refuse_remarked(pins: Sequence[str], notes: Sequence[str]) -> None:
    """A side that changed a pin and wrote a comment beside it had its reasons."""
    bounds = {"".join(re.findall(_BOUND, pin)) for pin in pins}
    remarks = {note.partition("\n")[0].strip() for note in notes[1:]} - {
        notes[0].partition("\n")[0].strip(),
        "",
    }
    if len(bounds) == 3 and remarks:
        raise Unsure(f"both sides changed a pin, and one says why: {min(remarks)}")


def requirement(base: str, ours: str, theirs: str, *, methods: set[str]) -> str:
    names, bounds, rests = zip(*map(_split, (base, ours, theirs)), strict=True)
    why = f"both sides changed the requirement `{base.strip()}`"
    name, rest = pick(names, why=why), pick(rests, why=why)
    if len(set(bounds)) < 3:
        return str(name + pick(bounds) + rest)
    # A pin that was lowered, capped or made exact was chosen on purpose: only raises compare.
    if len({re.sub(r"\s", "", blanked(text)) for text in bounds}) == 1 and "!=" not in bounds[0]:
        old, mine, yours = ([*filter(None, map(_parse, _NUMBER.findall(text)))] for text in bounds)
        for high, low, text in ((mine, yours, bounds[1]), (yours, mine, bounds[2])):
            if len(old) == len(low) == len(high) > 0 and all(map(le, old + low, low + high)):
                methods.add("higher version")
                return str(name + text + rest)
    raise Unsure(f"{why}, and did not both just raise it")
