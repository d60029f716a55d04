"""Version numbers and requirements: when the higher one stands for both."""

import re

from packaging.version import InvalidVersion, Version

_NUMBER = re.compile(r"(?<![\w.])v?\d+(?:\.\d+)*(?:[-_.]?(?:alpha|beta|rc|a|b|c|dev|post)\d*)*\+?")
_BOUND = re.compile(rf"((?:[<>=~]=|[<>^~])\s*)({_NUMBER.pattern})")
_STAGES = {"dev": ".dev", "alpha": "a", "beta": "b", "candidate": "rc", "rc": "rc", "final": ""}


def parse(text: str) -> Version | None:
    try:
        return Version(re.sub(r"\+$", "+next", text))
    except (InvalidVersion, ValueError):
        return None


def blanked(line: str) -> str:
    return _NUMBER.sub("", line)


def is_raised(old: str, new: str) -> bool:
    """Whether two lines that differ only in numbers name a version, and a higher one in `new`."""
    before, after = ([*filter(None, map(parse, _NUMBER.findall(line)))] for line in (old, new))
    return before < after and bool(re.search(r"(?i)version|release|[<>=~]=|[\^~]\d", old))
