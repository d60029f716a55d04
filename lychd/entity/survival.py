"""The `survive` step: does each enabled extension of the Vessel come through the update whole?"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from lychd import stage_home, verdict
from lychd.candidate import Update
from lychd.entity import earlier_tests, live, promoted
from lychd.entity.declared import declared
from lychd.entity.examine import carry_out
from lychd.entity.host import Host, said
from lychd.entity.orders import MODULE, Found, Order, Report, losses
from lychd.entity.records import Candidate, Finding
from lychd.home import Home
from lychd.records import BY_HAND, CHECKS, REMEMBERED, SURVIVAL, Suite
from lychd.stage import Stage
from lychd_base import files
from lychd_base.errors import LychdError, Unfit
from lychd_tomb import returns
from lychd_tomb.job import OUTBOX


def require(update: Update) -> None:
    home, cycle, names = update.vessel.home, update.cycle, update.codex.enabled
    update.tell(f"checking that {', '.join(names)} survive(s)")
    faults = [*_repaired_declarations(update)]
    with home.scratch() as scratch, closing(Host(home, update.vessel.progress)) as host:
        stage = Stage(update.body, scratch)
        before, after = _before(update, stage), _in_the_tomb(stage, inventory=names).found
        for name in names:
            found = after.get(name, Found(fault="It gave no report."))
            cycle.suites.append(suite := _judged(update, name, before[name], found))
            faults += suite.traces.values() if not found.fault else [f"{name}: {found.fault}"]
            if not found.fault and before[name].scripts is not None:  # else it is new, or mended
                faults += _checked(update, host, stage, name)
    if not faults:
        suites = earlier_tests.run(update, verdict.running(update))
        cycle.suites += suites
        faults += [
            f"{len(suite.failures)} test(s) of the running generation fail in {suite.name}."
            for suite in suites
            if suite.failures
        ]
    if faults:
        more = f" And {len(faults) - 3} more." if len(faults) > 3 else ""
        can_accept = any(suite.acceptable for suite in cycle.suites)
        raise Unfit(
            f"The entity would not survive it. {' '.join(faults[:3])}{more}",
            f"`lychd show {cycle.id}` has the record. Fix it with `lychd resolve {cycle.id}`."
            + (" If you want that change: `lychd known-failures --lost`." if can_accept else ""),
        )


def _repaired_declarations(update: Update) -> Iterator[str]:
    for repair in update.cycle.repairs:
        if promoted.is_declared(repair.file) and repair.method not in (BY_HAND, REMEMBERED):
            yield f"{repair.repository}/{repair.file} has a conflict, which only you may resolve."


def _before(update: Update, stage: Stage) -> dict[str, Found]:
    """What the running code finds in the very copy that the candidate is about to get."""
    home, copy = update.vessel.home, Home(stage.own_home.source)
    beside = copy.generation(number := home.active().number)
    files.link(promoted.folder(beside), promoted.prepare(home, home.active()))
    names = update.codex.enabled
    try:
        return carry_out(
            Order(home=copy.root, generation=number, state=copy.state_file, inventory=names)
        ).found
    finally:
        files.remove(beside.folder)


def _in_the_tomb(stage: Stage, **order: Any) -> Report:
    given = Order(home=stage_home.PLACE, generation=stage.body.generation.number, **order)
    name = f"order-{files.digest(order)}"  # the Tomb has had this folder: no link is followed
    files.write(path := stage.own_home.source / name, given.model_dump_json())
    path.chmod(0o644)
    argv: list[str | Path] = ["python", "-P", "-m", MODULE, stage_home.PLACE / name]
    ended, out = stage.run([*argv, OUTBOX / "report"], as_vessel=True)
    if ended.code or not (reports := returns.read_lines(out / "report", Report)):
        why = returns.last_words(ended.output)
        raise Unfit(f"The candidate's extensions could not be run: {why}", trace=ended.output)
    return reports[0]


def _judged(update: Update, name: str, before: Found, after: Found) -> Suite:
    suite = Suite(name=name + SURVIVAL)
    if after.fault:
        suite.broken = [what := "it loads" if after.scripts is None else "its state reads"]
        suite.traces = {what: after.trace}
        return suite
    lost, known = losses(before, after), update.codex.known_failures.get(suite.name, [])
    suite.passed = 2 + len(before.items) - len(lost)
    suite.known = [item for item in lost if item in known]
    suite.broken = suite.acceptable = [item for item in lost if item not in known]
    suite.traces = {item: f"{name}: {item} {lost[item]}." for item in suite.broken[:20]}
    cycle = update.cycle
    if suite.known:
        cycle.concerns.append(f"{name} loses what the Codex lists as known: {suite.known[0]}")
    if before.fault and before.scripts is not None:
        cycle.concerns.append(f"not checked: the inventory of {name}. {before.fault}")
    if before.scripts is not None and before.scripts != after.scripts:
        cycle.concerns.append(f"it migrates the state of {name}")
    return suite


def _checked(update: Update, host: Host, stage: Stage, name: str) -> list[str]:
    """Have the running extension check the candidate. Returns its reasons to reject it."""
    home, cycle = update.vessel.home, update.cycle
    if "check_candidate" not in host.load(name).hooks:
        return []

    def ask(question: Any) -> Any:
        report = _in_the_tomb(stage, questions={name: question})
        if name not in report.answers:
            raise Unfit(f"The candidate's {name} gave no answer. {' '.join(report.faults)}")
        return report.answers[name]

    candidate = Candidate(
        cycle.id,
        declared=partial(declared, home.root, promoted.prepare(home, update.body.generation)),
        ask=ask,
        **live.paths(home, cycle),
    )
    try:
        findings = [*(host.call(name, "check_candidate", candidate=candidate) or ())]
    except Exception as error:  # the update may be the very cure, unless this is a ward
        is_fatal = isinstance(error, Unfit) or name in host.guards
        findings = [Finding(f"not checked: {said(error)}", "reject" if is_fatal else "consent")]
        cycle.worth_retrying |= isinstance(error, LychdError) and not isinstance(error, Unfit)
    texts = {
        weight: [f"{name}: {one.text}" for one in findings if one.weight == weight]
        for weight in ("note", "consent", "reject")
    }
    cycle.notes += texts["note"]
    cycle.concerns += texts["consent"]
    cycle.suites.append(
        Suite(name=name + CHECKS, passed=int(not texts["reject"]), broken=texts["reject"])
    )
    return texts["reject"]
