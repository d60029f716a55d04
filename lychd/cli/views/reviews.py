"""A cycle's record in words."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from lychd.cli.common import hanging
from lychd.records import BY_MODEL, Cycle, Rehearsal, Repair, Repository, Suite
from lychd_tomb.returns import last_words

BRIEF = 10  # items of a list, outside `show`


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
