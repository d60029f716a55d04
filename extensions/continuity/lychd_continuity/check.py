"""The continuity check: the same battery, on the running generation and on the candidate."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from lychd.api import Candidate, Context, Finding, LychdError
from lychd_continuity import answers, battery, prompts
from lychd_continuity.prompts import Body
from lychd_continuity.settings import Settings
from lychd_tracker import extra


def check(context: Context, candidate: Candidate) -> list[Finding]:
    settings = context.settings(Settings)
    if not settings.check:
        return [Finding("the Codex turns this check off", "note")]
    found = dict(_by_entity(context, candidate, settings))
    with context.writing() as db:
        for entity, findings in found.items():
            row = (entity, candidate.cycle, json.dumps([one.text for one in findings]))
            db.execute("REPLACE INTO continuity_checks VALUES (?, ?, ?)", row)
    return [
        Finding(f"{entity}: {one.text}" if len(found) > 1 else one.text, one.weight)
        for entity, findings in found.items()
        for one in findings
    ]


def _by_entity(
    context: Context, candidate: Candidate, settings: Settings
) -> Iterator[tuple[str, list[Finding]]]:
    done = set()
    try:
        answers.begin(context)
        with context.copy() as copy:
            is_tracked = "tracker" in context.enabled
            cues = {one: battery.cues(copy, one) if is_tracked else {} for one in context.entities}
            questions = {entity: _questions(some) for entity, some in cues.items()}
            before = json.loads(json.dumps(prompts.build(copy, questions)))
            after = candidate.ask(questions)
            for entity in context.entities:
                theirs = after.get(entity) if isinstance(after, dict) else None
                try:
                    found = [
                        *_compared(context, copy, entity, cues[entity], before[entity], theirs)
                    ]
                except LychdError as error:
                    found = [_not_checked(error, settings)]
                done.add(entity)
                yield entity, found
    except Exception as error:  # whatever it is, the Codex says what follows
        for entity in sorted({*context.entities} - done):
            yield entity, [_not_checked(error, settings)]


def _not_checked(error: Exception, settings: Settings) -> Finding:
    why = f"{error.message} {error.hint}" if isinstance(error, LychdError) else repr(error)
    return Finding(f"not checked: {why.strip()[:600]}", settings.on_loss)


def _questions(cues: Mapping[str, list[str]]) -> list[str]:
    return [*battery.QUESTIONS, *(text for some in cues.values() for text in some)]


def _compared(
    context: Context,
    copy: Context,
    entity: str,
    cues: Mapping[str, list[str]],
    before: list[Body],
    after: Any,
) -> Iterator[Finding]:
    settings, questions = context.settings(Settings), _questions(cues)
    if prompts.digest(before) == prompts.digest(after):
        same = f"all {len(before)} prompts are the same, byte for byte, so no model was called"
        yield Finding(same, "note")
        return
    old = prompts.fit_to_send(before, len(questions), "The running generation")
    new = prompts.fit_to_send(after, len(questions), "The candidate")
    if unsent := prompts.unsent_changes(before, after):
        what = f"not checked: it changes {', '.join(map(repr, unsent[:5]))} in calls of the model"
        yield Finding(what, settings.on_loss)
        if old == new:
            return
    extra.require()
    from lychd_continuity import judging

    if cues:
        copy.act("tracker.update", entity)
    said = answers.to(context, entity, old, settings)
    if sum(not text.strip() for text in said) > len(said) / 2:
        raise LychdError(
            "Most of the running generation's answers are empty.",
            "If its model thinks first, raise `max_tokens` under [entity.settings.continuity].",
        )
    now = answers.to(context, entity, new, settings)
    measures = judging.compare(copy, entity, questions, said, now, cues)
    changed = sum(one != other for one, other in zip(old, new, strict=True))
    parts = [f"{changed} of {len(old)} prompts changed"]
    parts += ["no configuration is known to the tracker"] * (not cues)
    yield Finding("; ".join([*parts, *(one.text for one in measures if not one.is_lost)]), "note")
    if lost := [one.text for one in measures if one.is_lost]:
        yield Finding(f"it may no longer be itself: {'; '.join(lost)}", settings.on_loss)
