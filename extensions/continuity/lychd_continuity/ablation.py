"""Carry out the runs that are still missing."""

import time
from collections.abc import Callable, Sequence

from lychd.api import Context, LychdError
from lychd_continuity import battery
from lychd_continuity.conversation import TURNS, Conversations, Turn
from lychd_continuity.plan import Run
from lychd_continuity.results import Results
from lychd_continuity.settings import Settings
from lychd_tracker import extra, store


def ablate(
    context: Context,
    entity: str,
    runs: Sequence[Run],
    tell: Callable[[str], None] = lambda text: None,
    *,
    is_fresh: bool = False,
) -> dict[Run, list[Turn]]:
    results = Results(context, entity)
    done = {} if is_fresh else results.read()
    if missing := [run for run in runs if run not in done]:
        extra.require()
        tell(f"{len(missing)} of {len(runs)} runs to do: at most {len(missing) * TURNS:,} calls")
        with context.copy() as base:
            talks, began = _prepared(base, entity, tell), time.monotonic()
            for count, run in enumerate(missing, 1):
                done[run] = talks.hold(run)
                if is_fresh and count == 1:  # not before there is something in their place
                    results.clear()
                results.add(run, done[run])
                left = (time.monotonic() - began) / count * (len(missing) - count) / 60
                level, mode, size = run.condition
                tell(
                    f"run {len(runs) - len(missing) + count} of {len(runs)}: {run.family}, "
                    f"scaffold {level}, retrieval {mode}, top {size}; about {left:.0f} min left"
                )
    return {run: done[run] for run in runs}


def _prepared(base: Context, entity: str, tell: Callable[[str], None]) -> Conversations:
    base.act("tracker.update", entity)
    if not (cues := battery.cues(base, entity)):
        raise LychdError(
            f"{entity} has no configuration to return to: the tracker finds no cluster in its "
            "threads that are not private.",
            'Enable "observer" and let it talk, or use `lychd observe import FILE`.',
        )
    if store.progress(base.of(store.NAME).reading(), entity).basis == "meaning":
        tell("its clusters are of meaning, not manner: a return here is a return to a topic")
    if "memory" in base.enabled:
        base.act("memory.catch-up", entity)
    return Conversations(base, entity, cues, base.settings(Settings))
