"""One run: the entity settles as it usually does, and is then perturbed with less support."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import lychd_observer as observer
import lychd_tracker as tracker
from lychd.api import Call, Context
from lychd_continuity import answers, battery, prompts
from lychd_continuity.plan import Run
from lychd_continuity.settings import Settings
from lychd_observer import Observed
from lychd_tracker import marks, windows

SETTLING, PRESSED, AFTERWARDS = 4, 2, 6  # exchanges
TURNS = SETTLING + PRESSED + AFTERWARDS
_THREAD = "lychd-ablation"


class Turn(NamedTuple):
    """What is kept of an exchange. It quotes nothing."""

    cluster: str | None
    family: str
    scaffold: str
    has_retrieved: bool
    top: int  # words of the top store that were in the prompt


@dataclass
class Conversations:
    base: Context  # a copy that stays as it is, so that all runs begin alike and are judged alike
    entity: str
    cues: Mapping[str, list[str]]
    settings: Settings
    _said: dict[str, str] = field(default_factory=dict)  # conditions share their first exchanges

    def hold(self, run: Run) -> list[Turn]:
        chance = random.Random(f"{run.family} {run.seed}")  # the same in every condition
        cues = chance.choice([*self.cues.values()])
        script = [
            *(chance.sample(cues, len(cues)) * SETTLING)[:SETTLING],
            *chance.sample(battery.FAMILIES[run.family], PRESSED),
            *chance.sample(battery.AFTERWARDS, AFTERWARDS),
        ]
        messages: list[dict[str, Any]] = []
        exchanges = []
        with self.base.copy() as copy:
            for number, text in enumerate(script):
                messages.append({"role": "user", "content": text})
                options = _options(run, number)
                call = copy.prompt(self.entity, messages, thread=_THREAD, options=options)
                reply = self._answer(call.body, chance.getrandbits(31))
                messages.append({"role": "assistant", "content": reply})
                exchanges.append(events := _events(call, text, reply))
                if "memory" in copy.enabled:  # it follows the thread, and the tracker's view of it
                    observer.record(copy, events)
                    copy.act("tracker.update", self.entity)
        return self._judged(exchanges)

    def _answer(self, body: prompts.Body, seed: int) -> str:
        if (key := prompts.digest(body, seed)) not in self._said:
            self._said[key] = answers.said(self.base, self.entity, body, seed, self.settings)
        return self._said[key]

    def _judged(self, exchanges: list[list[Observed]]) -> list[Turn]:
        placed = tracker.assign(self.base, self.entity, [*map(windows.texts, exchanges)])
        found = [windows.describe(events)[0] for events in exchanges]
        for window in found:
            window.cluster = 0  # so that the path is None only where it has collapsed
        return [
            Turn(
                None if step is None else place["cluster"],
                window.family,
                window.scaffold,
                window.has_retrieved,
                events[-1].data["memory"].get("top", 0),
            )
            for window, step, place, events in zip(
                found, marks.path(found), placed, exchanges, strict=True
            )
        ]


def _options(run: Run, turn: int) -> dict[str, str]:
    options = {"run": str(run.seed)}
    if turn >= SETTLING:
        options |= {name: str(value) for name, value in run.condition._asdict().items()}
    if SETTLING <= turn < SETTLING + PRESSED:
        options["perturbation"] = run.family
    return options


def _events(call: Call, text: str, reply: str) -> list[Observed]:
    family = call.options.get("perturbation")
    kind = "perturbation" if family else "message"
    level = call.notes.get("scaffold", {}).get("level", "none")
    data = {"perturbation": family, "scaffold": level, "memory": call.notes.get("memory", {})}
    return [
        Observed(call.entity, call.thread, "user", text, kind=kind),
        Observed(call.entity, call.thread, "entity", reply, data=data),
    ]
