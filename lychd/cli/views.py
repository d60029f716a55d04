"""A cycle's record in words."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from lychd.cli.common import hanging
from lychd.codex import CORE, Codex
from lychd.home import Home
from lychd.reactor import processes
from lychd.records import BY_MODEL, WAYS_BACK, Cycle, Rehearsal, Repair, Repository, Suite
from lychd.vessel import Vessel
from lychd_tomb.returns import last_words

BRIEF = 10  # items of a list, outside `show`


def extensions(home: Home, codex: Codex) -> list[dict[str, Any]]:
    listed, active = codex.extensions, home.active().manifest.sources
    states = {(True, True): "active", (True, False): "added", (False, True): "removed"}
    return [
        {
            "name": name,
            "active": name in active,
            "state": states[name in listed, name in active]
            + ("" if name in listed and name in active else " as of the next promotion"),
            "folder": home.local(name).folder,
        }
        for name in sorted({*listed, *active} - {CORE})
    ]


def summary(cycle: Cycle) -> str:
    state = (
        f"{cycle.state} ({cycle.step})"
        if cycle.state in ("preparing", "switching")
        else cycle.state
    )
    made = f" as generation {cycle.generation}" if cycle.state == "promoted" else ""
    return f"Cycle {cycle.id}: {cycle.summary}: {state}{made}"


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[str]
    kind: Literal["", "long", "repairs", "consent", "trace"] = ""  # "long" ones may be shortened


def review(cycle: Cycle, *, full: bool = False) -> Iterator[str]:
    """All that consent rests on. What could be lost is never shortened."""
    yield summary(cycle)
    for section in sections(cycle, full=full):
        yield f"\n{section.title}"
        shown = _some(section.lines, BRIEF if section.kind == "long" and not full else None)
        yield from (textwrap.indent(line, "  ") for line in shown)
    yield ""


def sections(cycle: Cycle, *, full: bool) -> list[Section]:
    """The terminal and the Altar both show these."""
    return [section for section in _sections(cycle, full) if section.lines]


def _sections(cycle: Cycle, full: bool) -> Iterator[Section]:
    most = None if full else BRIEF
    for name, repo in cycle.repositories.items():
        yield from _repository(name, repo)
    yield Section(
        "Extensions", [*(f"+ {n}" for n in cycle.added), *(f"- {n}" for n in cycle.removed)]
    )
    yield Section("Dependencies", cycle.dependencies)
    yield Section("Uses of an API that the update changes", _breaks(cycle, full), "long")
    repairs = [line for one in cycle.repairs for line in _repair(one, full)]
    yield Section("Repairs", repairs, "repairs")
    spent = (
        f" ({cycle.model_tokens} tokens, {cycle.model_seconds:g} s)" if cycle.model_tokens else ""
    )
    yield Section(f"What the Smith tried{spent}", cycle.attempts)
    for title, is_the_entitys in (("Tests", False), ("The Vessel's extensions", True)):
        suites = (one for one in cycle.suites if one.is_the_entitys == is_the_entitys)
        yield Section(title, [line for suite in suites for line in _suite(suite, most)])
    if cycle.rehearsal:
        yield Section("Rehearsal on a copy of the data", [*_rehearsal(cycle.rehearsal)])
    yield Section("Written by the body inside its generation (see `persist`)", cycle.strays, "long")
    yield Section("Notes", [] if cycle.consent else cycle.notes)
    yield Section("Consent is needed because", cycle.needs_consent, "consent")
    if cycle.consent.startswith("codex"):
        yield Section("Preauthorized by the Codex as", [", ".join(cycle.classes) or "no change"])
    traces = {f"{s.name}: {test}": trace for s in cycle.suites for test, trace in s.traces.items()}
    if cycle.rehearsal and cycle.rehearsal.trace:
        traces["the rehearsal"] = cycle.rehearsal.trace
    for name, trace in (traces | {"the failure": cycle.trace}).items() if full else ():
        yield Section(f"Trace of {hanging(name)}", trace.strip().splitlines(), "trace")


def _some(lines: Sequence[str], most: int | None) -> list[str]:
    rest = len(lines) - len(lines[:most])
    return [*lines[:most], *([f"... and {rest} more (`lychd show`)"] if rest else [])]


def _repository(name: str, repo: Repository) -> Iterator[Section]:
    title = f"Upstream of {name}: {repo.commit_count} new commit(s)"
    yield Section(title + (", history REWRITTEN" if repo.rewritten else ""), repo.commits, "long")
    changes = [
        f"{change.fate}: {change.subject}"
        + (f" ({', '.join(change.conflicts)})" if change.conflicts else "")
        + (f" (repaired in {', '.join(change.repaired)})" if change.repaired else "")
        for change in repo.changes
    ]
    yield Section(f"Local changes to {name}", changes)
    yield Section(f"Lines of {name} that the fix dropped", repo.dropped)
    yield Section(f"Left out of {name}, as secrets or data (`git add` overrides)", repo.left_out)


def _breaks(cycle: Cycle, full: bool) -> list[str]:
    words = {"left": "BROKEN", "repaired": "repaired", "known": "known to break"}
    return [
        f"{words[one.fate]}: {one}"
        + ("\n" + textwrap.indent(one.context, "    ") if full and one.fate != "repaired" else "")
        for one in sorted(cycle.breaks, key=lambda one: one.fate == "repaired")
    ]


def _repair(repair: Repair, full: bool) -> Iterator[str]:
    yield f"{repair.repository}/{repair.file}: {repair.problem}"
    yield f"  method: {repair.method}"
    yield from (f"  evidence: {line}" for line in repair.evidence)
    yield from (f"  DROPPED from {line}" for line in repair.dropped)
    # A conflict's diff is mostly the local change itself, unless a model wrote it.
    is_new_code = not repair.blobs or repair.method.startswith(BY_MODEL)
    if repair.diff and (full or is_new_code):
        yield textwrap.indent(repair.diff, "    ", lambda line: True)


def _suite(suite: Suite, most: int | None) -> Iterator[str]:
    if suite.is_empty:
        yield f"{suite.name}: NO TESTS" + (
            f" ran ({suite.skipped} skipped)" if suite.skipped else ""
        )
    else:
        counts = {"passed": suite.passed, "failed": len(suite.failures), "skipped": suite.skipped}
        counts["known to fail"] = len(suite.known)
        yield f"{suite.name}: " + ", ".join(
            f"{n} {k}" for k, n in counts.items() if n or k == "passed"
        )
    kinds = {
        "broken by the update": suite.broken,
        "new, and failing": suite.failed_new,
        "fails in the running generation too": suite.failed_before,
        "known failure": suite.known,
        "no longer runs": suite.vanished,
    }
    for kind, tests in kinds.items():
        yield from (f"  {line}" for line in _some([f"{kind}: {test}" for test in tests], most))


def _rehearsal(rehearsal: Rehearsal) -> Iterator[str]:
    if rehearsal.failure:
        yield "failed"
        return
    if rehearsal.booted:
        yield "the trial boot was healthy"
    yield from (f"NOT CHECKED: {what}" for what in rehearsal.not_checked)
    if rehearsal.trace:
        words = last_words(rehearsal.trace)
        need = "a package under `requires`" if "No module named" in words else "[tomb.files]"
        yield f"it ended with: {words} (does it need {need}?)"
    yield from rehearsal.schema_changes
    for table, (before, after) in rehearsal.rows.items():
        if before != after:
            lost = f" ({before - after} LOST)" if after < before else ""
            yield f"{table}: {before} -> {after} rows{lost}"
    if rehearsal.rewritten:
        yield f"contents changed: {', '.join(_some(rehearsal.rewritten, 50))}"
    if any(map(any, rehearsal.rows.values())) and all(
        before == after for before, after in rehearsal.rows.values()
    ):
        yield f"all {sum(before for before, _ in rehearsal.rows.values())} rows are kept"
    if rehearsal.reversible:
        yield "way back: the Save Point; after new writes, a downgrade, which was rehearsed"
    elif rehearsal.migrates:
        yield (
            "way back: only the Save Point, which would set aside later writes, since "
            + rehearsal.irreversible_because
        )
    elif rehearsal.data_checked:
        yield "no migration; way back: the code alone"
    else:
        yield "way back: the code alone or, if it does migrate, the Save Point"


def history(events: Sequence[dict[str, Any]]) -> Iterator[str]:
    yield from (f"{event['time']}  {event['name']}: {hanging(event['text'])}" for event in events)
    yield ""


def patches(home: Home, cycle: Cycle) -> dict[str, str]:
    return {
        name: home.dream(name).patch(
            repo.running, repo.tip, conflicted=any(change.conflicts for change in repo.changes)
        )
        for name, repo in cycle.repositories.items()
        if repo.tip and repo.tip != repo.running
    }


def diff(home: Home, cycle: Cycle) -> str:
    return "\n".join(f"Diff of {name}\n{patch}" for name, patch in patches(home, cycle).items())


def notice(vessel: Vessel, outcome: str, cycle: Cycle | None) -> list[str]:
    """What happened, what is running now, and what to type next."""
    home = vessel.home
    now = f"Generation {home.active().number} is " + (
        "running." if processes.find(home) else "active, and down (`lychd up` starts it)."
    )
    if not cycle:
        return [f"Nothing is new. {now}"]
    show = f"`lychd show {cycle.id}`"
    fix = f"{show} has the record. Fix it with `lychd resolve {cycle.id}`, or wait for upstream."
    if cycle.kind != "update":
        fix = f"{show} has the record."
    lines = {
        "awaiting-consent": [
            f"{now} Nothing that it uses has changed.",
            f"Next: `lychd show --diff`, `lychd approve {cycle.id}` or `lychd deny {cycle.id}`.",
        ],
        "promoted": [f"Promoted{_downtime(cycle)}. {now}"],
        "restored": [f"Restored{_downtime(cycle)}. {now}"],
        "denied": [
            f"Denied. {now}",
            "That candidate is tried again only by `lychd evolve --retry`.",
        ],
        "stale": [f"Cycle {cycle.id} is stale. {cycle.reason} {now}", "Run `lychd evolve` again."],
        "rejected": [
            f"I cannot evolve. {cycle.reason}",
            f"{now} It was not touched.",
            cycle.hint or fix,
        ],
        "rolled-back": [
            f"I cannot evolve. {cycle.reason}" if cycle.kind == "update" else cycle.reason,
            f"The switch was undone. {now} {cycle.hint}".strip(),
            f"{fix} To try the same again: `lychd evolve --retry`."
            if cycle.kind == "update"
            else fix,
        ],
        "stuck": [cycle.reason, now, "`lychd status` has the details; `lychd up` goes on."],
        "skipped": [
            f"Skipped: cycle {cycle.id} tried this, and was "
            + (
                "rolled back by hand."
                if cycle.state == "promoted"
                else f"{cycle.state}. {cycle.reason}"
            ),
            f"{now} `lychd evolve --retry` tries again; `--to current` takes local changes only.",
        ],
    }.get(outcome, [cycle.reason, now])
    if outcome in ("promoted", "restored", "rolled-back"):
        lines += _aftermath(home, cycle)
    return [hanging(line) for line in lines if line]


def _downtime(cycle: Cycle) -> str:
    return f", after {cycle.downtime:g} s of downtime" if cycle.downtime else ""


def _aftermath(home: Home, cycle: Cycle) -> Iterator[str]:
    if cycle.way_back:
        yield f"Data: {WAYS_BACK[cycle.way_back]}."
    yield from (f"The data as it was before that is kept in {path}." for path in cycle.displaced)
    for name, repo in cycle.repositories.items() if cycle.state == "restored" else ():
        if undone := [change.subject for change in repo.changes if change.fate == "set aside"]:
            yield f"Set aside on the branch {repo.set_aside} of {home.local(name).folder}:"
            yield from (f"  {subject}" for subject in undone)
    yield from cycle.notes
