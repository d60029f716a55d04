"""The Smith's part in the cycle. The rules go first; a model gets only what they leave.

Most updates need no repair, so each engine is imported only once it is needed.
"""

from lychd import anchor, candidate, verdict
from lychd.candidate import Update
from lychd.codex import CORE
from lychd.smith.finish import finish


def repair(update: Update) -> None:
    """Resolve the conflicts of the rebase."""
    cycle = update.cycle
    names = [name for name, repo in cycle.repositories.items() if repo.moves and repo.changes]
    if names and update.codex.smith.attempts:
        from lychd.smith.conflicts import Resolver

        left = {name: reasons for name in names if (reasons := Resolver(update, name).run())}
        cycle.attempts += [f"no rule for {why}" for reasons in left.values() for why in reasons]
        if left and _has_model(update):
            from lychd.smith import questions, shadow

            shadow.simulate(update, [*left], questions.resolve_conflicts)
    for name in cycle.repositories:
        finish(update, name)


def mend(update: Update) -> None:
    """Repair the uses of an API that changed, in extensions and in the local code of the core."""
    from lychd.smith import breaks

    breaks.repair(update)
    left = [found.repository for found in update.cycle.breaks if found.fate == "left"]
    _ask_for_a_fix(update, left)
    verdict.require_sound(update.cycle)


def verify(update: Update) -> None:
    """If tests fail and that leads to a repair, the verification starts over."""
    cycle = update.cycle
    verdict.verify(update)
    for _ in range(update.codex.smith.attempts):
        if not _learn_from_failures(update):
            break
        verdict.verify(update)
    failing = [s.name.partition(":")[0] for s in cycle.suites if s.broken or s.failed_new]
    is_ours = CORE not in failing or bool(cycle.repositories[CORE].changes)
    is_fit = cycle.rehearsal and not cycle.rehearsal.failure
    if is_ours and is_fit and _ask_for_a_fix(update, failing):
        verdict.require_sound(cycle)
        verdict.verify(update)
    anchor.drop(update)
    verdict.require_passed(cycle)


def _learn_from_failures(update: Update) -> bool:
    cycle, before = update.cycle, len(update.cycle.repairs)
    if traces := [s.traces.get(test, "") for s in cycle.suites for test in s.broken]:
        from lychd.smith import breaks

        breaks.repair(update, traces)
    return len(cycle.repairs) > before


def _ask_for_a_fix(update: Update, names: list[str]) -> bool:
    if not (names and _has_model(update)):
        return False
    from lychd.smith import breaks, questions, shadow

    if fixed := shadow.simulate(update, [*dict.fromkeys(names)], questions.fix_failures):
        candidate.build(update)
        breaks.repair(update)
    return fixed


def _has_model(update: Update) -> bool:
    return bool(update.codex.smith.attempts and update.codex.smith.model)
