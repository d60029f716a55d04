"""Shadow Simulation: try several of a model's repairs apart, and keep the smallest that passes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lychd import codex as codex_file
from lychd.body import Body
from lychd.candidate import Update
from lychd.codex import Codex
from lychd.smith.conflict import Declined
from lychd.smith.model import Model, Stop
from lychd.smith.questions import Dialogue
from lychd.smith.trial import Trials
from lychd_base.errors import Unfit
from lychd_crypt.generation import Generation

Propose = Callable[[Update, str, Dialogue], None]


@dataclass
class Shadow(Update):
    """A copy of the update, with commits and a generation of its own. It records nothing."""

    label: str = ""
    scratch: Path = Path()
    seconds: float = 0

    @cached_property
    def codex(self) -> Codex:
        codex = codex_file.parse(self.codex_text, self.vessel.home.codex_file)
        tomb = codex.tomb.model_copy(update={"timeout": min(codex.tomb.timeout, self.seconds)})
        return codex.model_copy(update={"tomb": tomb})

    @property
    def body(self) -> Body:
        folder = self.scratch / str(self.cycle.generation or 0)
        return Body(self.vessel.home, Generation(folder), self.codex)

    @property
    def committer(self) -> str:
        return f"LychD (cycle {self.cycle.id}, {self.cycle.step}, {self.label})"

    def save(self) -> None:
        pass

    def tell(self, text: str) -> None:
        pass


def simulate(update: Update, names: Sequence[str], propose: Propose) -> bool:
    """Whether a repair of all these repositories passed, and is now the candidate."""
    cycle, settings, trials = update.cycle, update.codex.smith, Trials(update, names)
    passed: list[Shadow] = []

    def note(text: str) -> None:
        cycle.attempts.append(text)
        update.tell(text)

    def attempt(label: str, dialogue: Dialogue) -> None:
        with update.vessel.home.scratch() as scratch:
            copy, seconds = cycle.model_copy(deep=True), dialogue.model.seconds_left()
            shadow = Shadow(update.vessel, copy, update.codex_text, label, scratch, seconds)
            try:
                for name in names:
                    propose(shadow, name, dialogue)
                evidence = trials.run(shadow)
            except (Declined, Unfit) as fault:
                if not dialogue.questions:
                    raise Stop(f"the model was not asked: {fault}") from None
                note(f"{label} was refused: {fault}")
                dialogue.refuse(f"{fault}\n{getattr(fault, 'trace', '')[-4000:]}".strip())
                return
        for repair in copy.repairs[len(cycle.repairs) :]:
            repair.evidence += evidence if repair.method == dialogue.method else []
        note(f"{label} passed, and changes {_size(shadow)} characters")
        passed.append(shadow)

    try:
        model = Model(update)
        update.tell(f"asking the model {model.endpoint.name} to repair {', '.join(names)}")
        dialogues = [Dialogue(model) for _ in range(settings.candidates)]
        for number in range(1, settings.attempts + 1):
            for n, dialogue in enumerate(dialogues if not passed else (), 1):
                attempt(f"attempt {number} of shadow {n}", dialogue)
        model.seconds_left()
    except Stop as why:
        note(str(why))
    if passed:
        winner = min(passed, key=_size)
        cycle.repositories, cycle.repairs = winner.cycle.repositories, winner.cycle.repairs
        cycle.breaks, cycle.worth_retrying = winner.cycle.breaks, False
        note(f"{winner.label} is the smallest of the {len(passed)} that passed")
    return bool(passed)


def _size(shadow: Shadow) -> int:
    lines = (line for repair in shadow.cycle.repairs for line in repair.diff.split("\n"))
    return sum(len(line) for line in lines if line.startswith(("+", "-")))
