"""Which of the six ways of retrieving suits a call, and why."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from lychd.api import Context, LychdError, Refusal

Mode = Literal[
    "local-continuity", "perturbation-recovery", "relational-grounding", "ambiguity-handling",
    "minimal", "abstention",
]  # fmt: skip
MODES: tuple[Mode, ...] = get_args(Mode)


@dataclass(frozen=True)
class Tracked:
    """What the tracker knows of a thread."""

    status: str = "unknown"
    cluster: str | None = None
    perturbed: bool = False
    home: str | None = None  # the cluster before the perturbation
    examples: list[str] = field(default_factory=list)
    label: str = ""


@dataclass(frozen=True)
class Situation:
    tracked: Tracked
    rivals: int  # episodes that answer the message about equally well
    has_matches: bool
    lacks_history: bool  # the thread has turns, and the client sent none
    is_reunion: bool  # someone it knows begins a conversation


def tracked(context: Context, entity: str, thread: str) -> Tracked:
    if "tracker" not in context.enabled:
        return Tracked()
    try:
        state = context.act("tracker.state", entity, thread=thread)
    except LychdError:
        return Tracked("unavailable")
    return Tracked(**{key: state[key] for key in vars(Tracked()) if state.get(key) is not None})


def forced(option: str) -> Mode | None:
    if (name := "-".join(option.lower().replace("_", " ").split())) in ("", "auto"):
        return None
    for mode in MODES:
        if name == mode or name in mode.split("-"):
            return mode
    raise Refusal(f"There is no retrieval mode {option[:40]!r}.", f"There are: {', '.join(MODES)}.")


def choose(now: Situation) -> tuple[Mode, str]:
    """The first rule that holds. The reason is kept, so it quotes nothing."""
    status = now.tracked.status
    rules: list[tuple[object, Mode, str]] = [
        (status == "fragmentation", "abstention", "it is fragmenting: more would interfere"),
        (status in ("collapse", "fallback"), "perturbation-recovery", f"the tracker sees {status}"),
        (
            now.tracked.perturbed,
            "perturbation-recovery",
            "it has not come back from a perturbation",
        ),
        (now.is_reunion, "relational-grounding", "someone it knows begins a conversation"),
        (now.lacks_history, "local-continuity", "the client sent none of the thread's history"),
        (now.rivals > 1, "ambiguity-handling", f"{now.rivals} episodes fit the message as well"),
        (status == "drift", "local-continuity", "the tracker sees drift"),
        (now.has_matches, "local-continuity", "something earlier bears on the message"),
    ]
    nothing: tuple[Mode, str] = ("minimal", f"nothing earlier bears on it; its state is {status}")
    return next(((mode, why) for holds, mode, why in rules if holds), nothing)
