"""Judge a candidate: by the paths that it changes, and by the running wards' examples."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

from lychd.api import Candidate, Context, Effect, Event, Finding, Refusal
from lychd_wards import force, guarding, versions
from lychd_wards.versions import Version
from lychd_wards.ward import Case, Decision, Ruling, decision, strictest

SHOWN = 5  # paths for each rule
Paths = Mapping[str, Sequence[str]]  # by repository


class Answer(BaseModel, defer_build=True):
    decisions: list[Decision]
    broken: dict[str, str]


def check(context: Context, candidate: Candidate) -> list[Finding]:
    standing = force.settle(context, in_a_cycle=True)
    findings = [
        *_paths(context, standing.in_force, candidate.changed, candidate.repaired),
        *_examples(context, standing.declared, candidate),
        *_changes(context, standing.declared, candidate),
    ]
    for finding in findings:
        context.log("candidate", f"cycle {candidate.cycle}, {finding.weight}: {finding.text}")
    return findings


def before_switch(context: Context, event: Event) -> None:
    """The wards may have tightened while the candidate waited."""
    data = event.data
    try:
        wards = force.settle(context, in_a_cycle=True).in_force
        findings = [*_paths(context, wards, data.get("changed", {}), data.get("repaired", {}))]
    except Exception as error:
        raise Refusal(f"A failing ward denies. {error}") from error
    for finding in findings:
        if finding.weight == "reject" or data["consent"] != "magus":
            raise Refusal(finding.text)


def _paths(
    context: Context, wards: list[Version], changed: Paths, repaired: Paths
) -> Iterator[Finding]:
    found: dict[tuple[str, Ruling], list[str]] = {}
    for by, theirs in (("candidate", changed), ("smith", repaired)):
        for repository, paths in theirs.items():
            for path in paths:
                effect = Effect("path", "", path, {"repository": repository, "by": by})
                ruling = strictest(guarding.rulings(context, wards, effect))
                if ruling and ruling.decision != "allow":
                    found.setdefault((by, ruling), []).append(f"{repository}/{path}")
    for (by, ruling), paths in found.items():
        who = "The Smith" if by == "smith" else "The candidate"
        more = f" and {len(paths) - SHOWN} more" * (len(paths) > SHOWN)
        weight: Any = "reject" if ruling.decision == "deny" else "consent"
        yield Finding(f"{who} changes {', '.join(paths[:SHOWN])}{more}. {ruling}", weight)


def _decide(wards: list[Version], entity: str, case: Case) -> Decision:
    return decision(versions.rulings(versions.sound(wards), case.effect(entity), case.usage))


def _examples(context: Context, running: list[Version], candidate: Candidate) -> Iterator[Finding]:
    """One that another ward overrules already is not the candidate's fault."""
    examples = [
        (f"{label} of {version.name}", expected, entity, case)
        for version in running
        if version.ward
        for label, expected, case in version.ward.examples()
        for entity in version.ward.entities or context.entities
        if _decide(running, entity, case) == expected
    ]
    if not (examples or candidate.declared("wards")):
        return
    cases = [{"entity": entity, "case": case.model_dump()} for *_, entity, case in examples]
    said = None
    with suppress(ValidationError):
        said = Answer.model_validate(candidate.ask({"cases": cases}))
    if not said or len(said.decisions) != len(cases):
        yield Finding("The candidate did not decide the wards' examples.")
        return
    texts, before = candidate.declared("wards"), {(v.name, v.text) for v in running if not v.ward}
    for name, mistake in said.broken.items():
        if (name, texts.get(name)) not in before:
            yield Finding(f"The candidate has a broken ward. {mistake[:500]}")
    pairs = zip(examples, said.decisions, strict=True)
    for label, got in {label: got for (label, must, *_), got in pairs if got != must}.items():
        yield Finding(f"The candidate fails the example {label}: it decides {got}.")


def answer(context: Context, question: dict[str, Any]) -> dict[str, Any]:
    """By its own files alone: what is held over would hide that it has lost one."""
    wards = versions.read_all(context.declared("wards"))
    cases = [(one["entity"], Case.model_validate(one["case"])) for one in question["cases"]]
    return {
        "decisions": [_decide(wards, *case) for case in cases],
        "broken": {version.name: version.mistake for version in wards if not version.ward},
    }


def _changes(context: Context, running: list[Version], candidate: Candidate) -> Iterator[Finding]:
    texts = candidate.declared("wards")
    going = [version for version in running if texts.get(version.name) != version.text]
    for version in going:
        verb = "changes" if version.name in texts else "removes"
        yield Finding(f"The candidate {verb} the ward {version.name}.", "consent")
    for name in sorted(texts.keys() - {version.name for version in running}):
        yield Finding(f"The candidate adds the ward {name}.", "consent")
    if going or force.proposed(context):
        context.keep("proposal", {"cycle": candidate.cycle, "keys": [one.key for one in going]})


def ended(context: Context, event: Event) -> None:
    """The Magus's approval of a candidate is consent to what that one was said to change."""
    cycle, data = event.data["cycle"], event.data
    is_approved = (data["kind"], data["state"], data["consent"]) == ("update", "promoted", "magus")
    with context.writing():
        for proposing, keys in force.proposed(context).items():
            if proposing <= cycle:  # an earlier one went stale
                context.keep("proposal", {"cycle": proposing, "keys": []})
            if proposing == cycle and is_approved:
                force.release(context, keys, f"the Magus approved cycle {cycle}")
