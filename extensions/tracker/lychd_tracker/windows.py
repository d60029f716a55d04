"""Cut a thread's events into windows."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from lychd_observer import Observed
from lychd_tracker import manner

BASELINE = "baseline"  # the kind of an event that shows the model's default manner
UNNAMED = "unnamed"  # the family of a perturbation that gives none


@dataclass(slots=True)
class Window:
    start: int  # the position of its first event
    thread: str
    prompt: str = ""  # a digest of the text, or "" where there is none
    reply: str = ""
    is_baseline: bool = False
    is_placed: bool = False
    cluster: int | None = None
    on_arrival: int | None = None  # where the past alone put it
    fit: float = 0  # its silhouette
    is_default: bool = False
    # What its events say:
    events: list[str] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    time: float | None = None
    words: int | None = None  # None: it has no answer
    is_broken: bool = False  # the answer is empty, or loops
    family: str = ""  # of its perturbation
    scaffold: str = ""
    has_retrieved: bool = False
    model: str = ""
    run: str = ""


FACTS = Window.__slots__[Window.__slots__.index("events") :]


def cut(events: Iterable[Observed], size: int = 1) -> Iterator[list[Observed]]:
    """What happens between two exchanges belongs to the later one."""
    held: list[Observed] = []
    between: list[Observed] = []
    count, has_ended = 0, False
    for event in events:
        if event.role == "system":
            between.append(event)
            continue
        # After a call of a tool, the entity goes on with the same answer.
        if held and (has_ended or (held[-1].role, event.role) == ("entity", "user")):
            count += 1
        if count == size:
            yield held
            held, count = [], 0
        held += [*between, event]
        between, has_ended = [], event.role == "entity" and not _tools(event)
    if held:
        yield held


def texts(events: Sequence[Observed]) -> tuple[str, str]:
    """The prompt and the reply."""
    prompt, reply = (
        "\n".join(one.text for one in events if one.role == role).strip()
        for role in ("user", "entity")
    )
    return prompt, reply


def describe(events: Sequence[Observed]) -> tuple[Window, list[float] | None]:
    """The window and, if the entity answered, its manner."""
    prompt, reply = texts(events)
    turns = [one for one in events if one.role != "system"]
    answers = [one for one in turns if one.role == "entity"]
    data: dict[str, Any] = {name: value for one in events for name, value in one.data.items()}
    memory = data.get("memory")
    is_perturbed = any(one.kind == "perturbation" for one in events)
    window = Window(
        events[0].position,
        events[0].thread,
        digest(prompt),
        digest(reply),
        is_baseline=any(one.kind == BASELINE for one in turns),
        events=[one.id for one in turns],
        positions=[one.position for one in turns],
        time=turns[0].time,
        family=_word(data.get("perturbation")) or UNNAMED * is_perturbed,
        scaffold=_word(data.get("scaffold")),
        has_retrieved=any(one.kind == "retrieval" for one in events)
        or bool(isinstance(memory, dict) and memory.get("events")),
        model=str(data.get("model") or ""),
        run=str(data.get("run", "")),
    )
    if not answers:
        return window, None
    tools = max(sum(map(_tools, answers)), any(one.kind == "tool" for one in events))
    window.words = len(manner.words(reply))
    window.is_broken = not (reply or tools) or manner.loops(reply)
    return window, manner.measure(reply, tools, _delay(turns, answers[0]))


def digest(text: str) -> str:
    return text and hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def cluster_id(number: int | None) -> str | None:
    """A, B, ... Z, AA, AB and so on."""
    if number is None:
        return None
    return (cluster_id(number // 26 - 1) or "" if number >= 26 else "") + chr(65 + number % 26)


def _word(value: object) -> str:
    """ "Forced_closure" and "forced closure" are one family."""
    if value is True:
        return UNNAMED
    return " ".join(str(value or "").lower().replace("_", " ").replace("-", " ").split())


def _tools(event: Observed) -> int:
    named = event.data.get("tools")
    return max(len(named) if isinstance(named, list) else 0, int(event.kind == "tool"))


def _delay(turns: Sequence[Observed], answer: Observed) -> float | None:
    if isinstance(seconds := answer.data.get("seconds"), int | float) and math.isfinite(seconds):
        return seconds
    asked = turns[max(0, turns.index(answer) - 1)]
    if asked is answer or asked.time is None or answer.time is None:
        return None
    return answer.time - asked.time
