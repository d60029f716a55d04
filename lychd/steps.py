"""Run a table of steps. Each is written to the journal before it acts, so a crash can resume it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from lychd.records import Cycle


class Work(Protocol):
    cycle: Cycle

    def save(self) -> None: ...


W = TypeVar("W", bound=Work)


@dataclass(frozen=True)
class Step(Generic[W]):
    name: str
    do: Callable[[W], None]
    undo: Callable[[W], None] | None = None  # must cope with a step that was only half done


def forward(steps: Sequence[Step[W]], work: W) -> None:
    """Go on from the step that the journal names, or from the first."""
    for step in steps[_position(steps, work) :]:
        work.cycle.step = step.name
        work.save()
        step.do(work)


def backward(steps: Sequence[Step[W]], work: W) -> None:
    """Undo the step that the journal names, and all before it."""
    work.cycle.undoing = True
    for step in reversed(steps[: _position(steps, work) + 1]):
        if step.undo:
            work.cycle.step = step.name
            work.save()
            step.undo(work)


def _position(steps: Sequence[Step[W]], work: W) -> int:
    return next((n for n, step in enumerate(steps) if step.name == work.cycle.step), 0)
