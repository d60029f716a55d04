"""Verify a candidate, and say in words why it is unfit."""

from dataclasses import replace

from lychd.body import Body
from lychd.candidate import Update
from lychd.records import WHOLE, Cycle, Suite
from lychd_base.errors import Unfit
from lychd_tomb.returns import last_words, was_cut_off


def verify(update: Update) -> None:
    from lychd import verify as verification

    home, cycle = update.vessel.home, update.cycle
    update.tell("verifying in the Tomb: tests, imports, migration and trial boot")
    cycle.suites, cycle.rehearsal = verification.verify(
        update.body, running(update), home.anchor(cycle.id), update.tell
    )


def running(update: Update) -> Body:
    """The active generation with today's Tomb, so that any difference is the update's doing."""
    body, codex = Body.of(update.vessel.home), update.codex
    tested = body.codex.body.model_copy(update={"test_services": codex.body.test_services})
    return replace(body, codex=body.codex.model_copy(update={"tomb": codex.tomb, "body": tested}))


def require_sound(cycle: Cycle) -> None:
    """No use of an API may be left broken. This is known before any test runs."""
    if left := [str(found) for found in cycle.breaks if found.fate == "left"]:
        more = f", and {len(left) - 3} more" if len(left) > 3 else ""
        raise Unfit(
            f"The update breaks {'; '.join(left[:3])}{more}.",
            f"`lychd show {cycle.id}` has the record. Fix it with `lychd resolve {cycle.id}`. If "
            "that code never runs: `lychd known-failures --api`, then `lychd evolve`.",
        )


def require_passed(cycle: Cycle) -> None:
    assert cycle.rehearsal
    faults = [_fault(suite) for suite in cycle.suites if suite.failures]
    if faults or cycle.rehearsal.failure:
        raise Unfit(" ".join(filter(None, [*faults, cycle.rehearsal.failure])), _hint(cycle))


def _fault(suite: Suite) -> str:
    kinds = {
        "broken by the update": suite.broken,
        "new": suite.failed_new,
        "failing in the running generation too": suite.failed_before,
    }
    counts = ", ".join(f"{len(tests)} {kind}" for kind, tests in kinds.items() if tests)
    said = f" ({last_words(next(iter(suite.traces.values())))})" if suite.never_started else ""
    if cut := was_cut_off(suite.traces.get(WHOLE, "")):
        said = f" ({cut})"
    return f"Tests of {suite.name} fail: {counts}{said}."


def _hint(cycle: Cycle) -> str:
    if any(suite.broken for suite in cycle.suites) or (cycle.rehearsal and cycle.rehearsal.failure):
        return ""
    if dead := [suite for suite in cycle.suites if suite.never_started]:
        whole = any(WHOLE in suite.failures for suite in dead)
        return (
            "None of them passes in the Tomb, even without the update; `lychd show` has the "
            "traces. In the Codex, check `test` and `test_requires`, and supply any settings that "
            "they need under [tomb.files] or [tomb.env]. To do without them: "
        ) + ('`test = ""`.' if whole else "`lychd known-failures`.")
    if any(suite.failed_new for suite in cycle.suites):
        return (
            "If the new tests fail only for want of a network or a service, record them with "
            "`lychd known-failures --new`, then run `lychd evolve`. Otherwise: `lychd resolve`."
        )
    return (
        "The update broke none of them. Record them with `lychd known-failures`, "
        "then run `lychd evolve`."
    )
