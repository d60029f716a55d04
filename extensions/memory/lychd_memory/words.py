"""What can be read from a text without a model. The word lists are English."""

import re
import unicodedata
import zlib
from functools import lru_cache

ASKS, HAS_QUESTION, TELLS_WHEN, TELLS_OF_SELF = 1, 2, 4, 8  # the bits of `cues`
MOST = 20_000  # characters of one text that are looked at

_COMMON = frozenset(
    """a about am an and any are as at be been being but by can could d did do does for from had
    has have he her him his how i if in is it its ll m may me might my not of on or our re s she
    should so t that the their them there these they this those to us ve was we were what when
    where which who whom whose why will with would you your""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # Chinese and Japanese have no spaces
_ENDING = re.compile(r"(?<=...)(?:ations?|ments?|ings?|ers?|ed|ly|(?<!s)s)$")
_WHEN = re.compile(
    r"\b(ago|last|next|recently|since|tomorrow|tonight|\w+day|20\d\d|(week|month|year)\w*)\b"
)
_SELF = re.compile(r"\b(i|me|my|we|our)\b")
# Capitals tell a name only within a sentence.
_NAME = re.compile(r"(?<=[^\W_A-Z]) ((?:[A-ZÀ-ÞА-Я][^\W\d_]{2,19}\b ?){1,3})")


def split(text: str) -> list[str]:
    """In lower case and without accents."""
    plain = text[:MOST].casefold()
    if not plain.isascii():
        plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", plain))
    return _WORD.findall(plain)


def telling(text: str) -> list[str]:
    return [word for word in split(text) if word not in _COMMON]


@lru_cache(50_000)
def term(word: str) -> int:
    """The same number for "dance", "dances" and "dancing"."""
    stem = _ENDING.sub("", word)
    stem = re.sub(r"(?<=...)(ie|[eiy])$", "", stem)
    return zlib.crc32(re.sub(r"(?<=..)([^\W\d])\1$", r"\1", stem).encode())


def cues(text: str) -> int:
    plain = text[:MOST].casefold()
    return (
        ASKS * text.rstrip().endswith("?")
        | HAS_QUESTION * ("?" in plain)
        | TELLS_WHEN * bool(_WHEN.search(plain))
        | TELLS_OF_SELF * bool(_SELF.search(plain))
    )


def names(text: str) -> list[str]:
    """Of people, places and things: the first few."""
    found = (one.strip() for one in _NAME.findall(text[:MOST]))
    return [*dict.fromkeys(one for one in found if telling(one) and not _WHEN.search(one.lower()))][
        :5
    ]


def excerpt(text: str, query: str, size: int) -> str:
    """At most `size` words: the stretch that has most of the query."""
    if len(parts := [part[:200] for part in text[:MOST].split()]) <= size:
        return " ".join(parts)
    wanted = {term(word) for word in telling(query)}
    hits = [{term(word) for word in split(part)} & wanted for part in parts]
    last = len(parts) - size
    starts = [*range(0, last, max(1, size // 4)), last]
    start = max(starts, key=lambda at: len(set().union(*hits[at : at + size])))
    return "…" * (start > 0) + " ".join(parts[start : start + size]) + "…" * (start < last)
