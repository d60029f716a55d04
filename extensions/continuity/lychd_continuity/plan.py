"""Which runs an ablation consists of."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from lychd.api import Context, LychdError
from lychd_continuity.battery import FAMILIES

LEVELS = ("full", "reduced", "minimal", "none")
ABLATED = "minimal"  # the mode that retrieves nothing, and leaves the top store


class Condition(NamedTuple):
    support: str
    retrieval: str
    top: int

    @property
    def ablation(self) -> "Condition":
        return self._replace(retrieval=ABLATED)


class Run(NamedTuple):
    condition: Condition
    family: str
    seed: int


def conditions(
    context: Context, levels: Sequence[str], modes: Sequence[str], sizes: Sequence[int]
) -> list[Condition]:
    """Each mode that retrieves is followed by the same condition without retrieval."""
    if "scaffold" not in context.enabled:
        levels = _only("none", levels, "scaffold", "--support")
    if "memory" not in context.enabled:
        modes = _only(ABLATED, modes, "memory", "--retrieval")
        sizes = [*map(int, _only("0", [*map(str, sizes)], "memory", "--top"))]
    found = []
    for level, size in product(levels or ("full", "minimal", "none"), sorted(sizes or (0, 10, 40))):
        for mode in [*(one for one in modes or ["auto"] if one != ABLATED), ABLATED]:
            # Abstention leaves out the top store too, whatever its size.
            found.append(
                Condition(level, ABLATED, 0)
                if mode == "abstention"
                else Condition(level, mode, size)
            )
    return [*dict.fromkeys(found)]


def _only(value: str, wanted: Sequence[str], extension: str, option: str) -> list[str]:
    if {*wanted} - {value}:
        raise LychdError(
            f"{option} would change nothing, since {extension} is not enabled.",
            f'Add "{extension}" to `enable` under [entity] in the Codex.',
        )
    return [value]


def runs(found: Sequence[Condition], families: Sequence[str], seeds: range) -> list[Run]:
    """Seed by seed, so that all conditions have had as many when it is stopped."""
    chosen = dict.fromkeys(families or FAMILIES)
    return [Run(one, family, seed) for seed, family, one in product(seeds, chosen, found)]
