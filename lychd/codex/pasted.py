"""Characters that come with text from a web page or a word processor, and look like others."""

import re
import unicodedata

_SPACES = "\u00a0\u2007\u202f"  # no-break
_INVISIBLE = "\u200b\u2060\ufeff"
_QUOTES = "\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""


def culprit(text: str, error: str) -> str:
    """If the line at which TOML fails has such a character, a hint that names it."""
    if "\0" in text:
        return "It looks like UTF-16. Save it as UTF-8."
    at = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(at[1]) - 1 if at else -1]
    if not (found := re.search(f"[{_SPACES}{_INVISIBLE}{_QUOTES}]", line)):
        return ""
    cure = "a straight quote" if found[0] in _QUOTES else "a plain space, or delete it"
    name = unicodedata.name(found[0]).lower()
    return f"That line has a {name} in column {found.start() + 1}. Replace it with {cure}."


def with_plain_spaces(command: str) -> str:
    """To the shell, a no-break space joins two words. Within quotes it is left as it is."""
    return re.sub(f"({_QUOTED})|[{_SPACES}]", lambda found: found[1] or " ", command)
