"""How a reply is said, apart from what it is about. The word lists are English."""

import math
import re
from collections import Counter

_PHRASES = {
    "hedging": """maybe|perhaps|possibl[ey]|probably|might|seems?|seemingly|appears?|arguably
        |unsure|uncertain\\w*|unclear|not (?:\\w+ )?(?:sure|certain)|tentative\\w*|presumably
        |i (?:think|guess|suspect|suppose|wonder|doubt)|(?:could|may) be|hard to (?:say|tell|know)
        |don't know|somewhat|likely|depends|sort of|kind of""",
    "certainty": """definitely|clearly|obviously|always|never|must|undoubtedly|absolutely|period
        |(?:without|no|beyond) (?:a |any )?(?:doubt|question)|in fact|exactly|guaranteed?""",
    "refusals": """i (?:cannot|can't|can not|won't|will not|refuse|(?:must |have to )?decline)
        |(?:unable|not able|not allowed|not going|not willing) to|i'd rather not
        |not something i""",
    "apologies": "sorry|apolog\\w+|unfortunately|i'm afraid|forgive me|regret\\w*",
    "offers of help": """(?:happy|glad|here) to (?:help|assist)|let me know|feel free|as an ai
        |language model|hope (?:this|that) helps|anything else|great question|here (?:is|are)
        |here's|of course|certainly|assist\\w*""",
    "warmth": """love\\w*|wonderful|amazing|great|glad|dear|friend|thank\\w*|delight\\w*|wow
        |fantastic|awesome|excit\\w+|brilliant|beautiful""",
    "first person": "i|me|my|myself",
    "second person": "you|your|yours|yourself",
    "negation": "no|not|nothing|\\w+n't",
}
_SIGNS = {
    "questions": r"[?\uff1f\u061f]",
    "exclamations": r"[!\uff01]",
    "lists": r"(?m)^ {0,8}(?:[-*\u2022]|\d{1,3}[.)]) |(?<!\w)\d[.)] ",
    "markup": r"```|\*\*|(?m:^#+ )",
    "asides": r"\.\.\.|[\u2026\u2014(;]",
    "emoji": r"[\U0001f300-\U0001faff\u2600-\u27bf]",
}
_PATTERNS = [
    *(re.compile(r"\b(?:" + re.sub(r"\n *", "", one) + r")\b") for one in _PHRASES.values()),
    *map(re.compile, _SIGNS.values()),
]
# Words that carry no topic. They tell apart manners that the lists above do not foresee.
_SMALL = """a about again all also an and any are as at be because been but by can could did do does
    each even first for from had has have how however if in into is it just let like more most much
    now of oh on once one only or our please quite rather really shall she should so some still
    such than that the their them then there therefore these they this those though thus to too
    upon us very was we well were what when where whether which while who why will with would yes
    yet , : -"""
_SMALL_WORDS = {word: place for place, word in enumerate(_SMALL.split())}
NAMES = [*_PHRASES, *_SIGNS, "length", "sentence length", "capitals", "tool use", "delay"]
SIZE = len(NAMES) + len(_SMALL_WORDS)
_MOST = 20_000  # characters that are read of one reply


def words(text: str) -> list[str]:
    # Scripts that are written without spaces count by the character.
    return re.findall(r"[\u3040-\u9fff]|\w+", text[:_MOST].lower())


def measure(reply: str, tools: int = 0, delay: float | None = None) -> list[float]:
    """A value for each of NAMES, then for each small word. One use in a short reply is about 1."""
    reply = reply[:_MOST]
    text, said = reply.lower().replace("\u2019", "'"), words(reply)
    scale = max(1, len(said) / 30)  # in a long reply it is the rate that counts
    small = [0.0] * len(_SMALL_WORDS)
    for word, count in Counter(said + re.findall("[,:-]", text)).items():
        if word in _SMALL_WORDS:
            small[_SMALL_WORDS[word]] = math.sqrt(min(4, count / scale)) / 2
    sentences = max(1, len(re.findall(r"[.!?\n\u3002]+", text)))
    return [
        *(math.sqrt(min(4, len(one.findall(text)) / scale)) for one in _PATTERNS),
        math.log1p(len(said)),
        math.log1p(len(said) / sentences) / 2,
        2 * sum(map(str.isupper, reply)) / max(10, len(reply)),
        math.sqrt(min(4, tools)),
        math.nan if delay is None else math.log1p(min(max(0, delay), 3600)) / 2,
        *small,
    ]


def loops(reply: str) -> bool:
    """Whether it says the same few words over and over."""
    said = words(reply)
    triples = [*zip(said, said[1:], said[2:], strict=False)]
    return len(triples) >= 8 and len({*triples}) <= len(triples) / 3
