"""Tell from its name what kind of file this is."""

import re
from typing import Literal

Kind = Literal["python", "toml", "lock", "requirements", "changelog", "text"]

_NAMES: dict[Kind, str] = {
    "python": r".*\.py[iw]?",
    "lock": r"(uv|poetry|pdm)\.lock|pylock(\.[^/]+)?\.toml",
    "toml": r".*\.toml|Pipfile",
    "requirements": r"[^/]*(requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)"
    r"|(?!MANIFEST|Makefile|configure)[\w-]+\.in",
    "changelog": r"(change_?log|changes|news|history)(\.(md|rst|txt))?",
}


def kind_of(path: str) -> Kind:
    for kind, pattern in _NAMES.items():
        if re.search(rf"(^|/)({pattern})$", path, re.IGNORECASE):
            return kind
    return "text"
