"""Rehearse the switch on a copy of the data: migrate, boot, compare, and migrate back."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from lychd.body import Body
from lychd.records import Rehearsal
from lychd.revisions import Graph
from lychd.stage import Stage
from lychd_base.errors import LychdError, Unfit
from lychd_snapshots.stores import Copy
from lychd_snapshots.survey import Survey, advanced, rewritten, row_counts, schema_changes
from lychd_tomb.inside.launch import shell
from lychd_tomb.job import Ended, program
from lychd_tomb.returns import last_words

TRIAL_PROBATION = 0.25  # seconds; a whole one where there is no health check


@dataclass
class Trial:
    before: Survey
    migrated: Survey  # after the migration command, if there is one
    after: Survey  # after the boot as well
    failed_migration: Ended | None = None
    failed_boot: Ended | None = None


def trial(stage: Stage, *, migrate: bool = True) -> Trial:
    body, before = stage.body, stage.survey()
    result = Trial(before, before, before)
    if migrate and body.migrate:
        ended, _ = stage.run(shell(body.migrate), timeout=body.codex.phylactery.timeout)
        if ended.code:
            result.failed_migration = ended
            return result
        result.migrated = result.after = _survey(stage)
    settings = body.codex.body
    if settings.processes:
        task = settings.model_dump(include={"health", "listen", "start_timeout", "stop_timeout"})
        task |= {"run": settings.processes, "probation": TRIAL_PROBATION if settings.health else 1}
        argv = [
            str(body.generation.manifest.python),
            "-I",
            "-S",
            *program("boot"),
            json.dumps(task),
        ]
        ended, _ = stage.run(argv, timeout=settings.start_timeout + settings.stop_timeout + 30)
        result.failed_boot = ended if ended.code else None
        result.after = _survey(stage)
    return result


def _cause(output: str) -> str:
    """Less the lines that PostgreSQL adds below an error, which would be taken for it."""
    return last_words(re.sub(r"(?m)^((LINE \d+|HINT|DETAIL|CONTEXT|QUERY):.*| *\^)$", "", output))


def _survey(stage: Stage) -> Survey:
    try:
        return stage.survey()
    except LychdError as error:
        raise Unfit(
            f"The rehearsal left the copy of the data unreadable. {error.hint}".strip(),
            trace=str(error),
        ) from None


def rehearse(candidate: Body, running: Body, data: Mapping[str, Copy]) -> Rehearsal:
    @cache
    def control() -> Trial:
        """The same trial of the running generation: what it does too is not the update's doing."""
        with running.home.scratch() as scratch:
            return trial(Stage(running, scratch, data))

    with candidate.home.scratch() as scratch:
        stage = Stage(candidate, scratch, data)
        new, result = trial(stage), Rehearsal()
        # A migration command that got through has found the revision, wherever it lives now.
        is_proven = candidate.migrate and stage.opened and not new.failed_migration
        if not is_proven and (unknown := _unknown_revision(candidate, running, new.after)):
            failed = new.failed_migration or new.failed_boot
            return Rehearsal(failure=unknown, trace=failed.output if failed else "")
        if new.failed_migration:
            result.data_checked, result.trace = False, new.failed_migration.output
            if control().failed_migration:
                result.not_checked.append(
                    "the migration fails in the Tomb for the running generation too"
                )
            else:
                result.failure = (
                    f"The migration failed on a copy of the data: {_cause(result.trace)}"
                )
            return result
        if new.failed_boot:
            result.trace = new.failed_boot.output
            if control().failed_boot or control().failed_migration:
                result.data_checked = False
                result.not_checked.append(
                    "the trial boot fails in the Tomb for the running generation too"
                )
            else:
                result.failure = (
                    f"The trial boot on a copy of the data failed: {_cause(result.trace)}"
                )
                return result
        result.booted = bool(candidate.codex.body.processes) and not new.failed_boot
        if not candidate.codex.body.processes:
            result.not_checked.append("there was no trial boot, since the Codex has no `run`")
        has_data = stage.stores or candidate.codex.phylactery.url or candidate.migrate
        if has_data and not stage.opened:
            result.data_checked = False
            result.not_checked.append("the rehearsal never opened the copy of the data")

        routine: set[str] = set()  # what every boot rewrites: a log, a lock, a heartbeat
        if at_boot := rewritten(new.migrated, new.after):
            old = control()
            usual, now = row_counts(old.migrated, old.after), row_counts(new.migrated, new.after)
            shrunk = {name for name in now if now[name][1] < min(usual.get(name, now[name]))}
            routine = at_boot & rewritten(old.migrated, old.after) - shrunk
        result.schema_changes = schema_changes(new.before, new.after)
        result.rewritten = sorted(rewritten(new.before, new.migrated) | (at_boot - routine))
        if result.migrates:
            result.rows = row_counts(new.before, new.after)
            result.irreversible_because = _fault_of_downgrade(stage, new, routine)
            result.reversible = not result.irreversible_because
        return result


def _unknown_revision(candidate: Body, running: Body, data: Survey) -> str:
    """Read from the files, so it is known even where the Tomb cannot run the migration."""
    if not (applied := data.revisions(candidate.codex.phylactery.database)):
        return ""
    old, new = (Graph.of(body.generation.src) for body in (running, candidate))
    for lost in new.lacks(old, applied):
        return (
            f"The database is at revision {lost.id}, which the candidate no longer has "
            f"({lost.path}). Nothing could migrate on from there."
        )
    return ""


def _fault_of_downgrade(stage: Stage, new: Trial, routine: set[str]) -> str:
    phylactery = stage.body.codex.phylactery
    if not (command := stage.body.downgrade(new.before.revisions(phylactery.database))):
        return "the Codex has no `downgrade` command"
    ended, _ = stage.run(shell(command), timeout=phylactery.timeout)
    if ended.code:
        return f"the downgrade fails ({_cause(ended.output)})"
    back = _survey(stage)
    if differences := schema_changes(new.before, back):
        return f"the downgrade does not bring back the old schema ({differences[0]})"
    counts = row_counts(new.before, back).items()
    if lost := [name for name, (then, now) in counts if now < then and name not in routine]:
        return f"the downgrade does not bring back the rows of {', '.join(lost)}"
    dropped = new.before.schema.keys() - new.after.schema.keys()  # consent shows those as lost
    excused = dropped | advanced(new.before, back)
    if changed := sorted(rewritten(new.before, back, ignoring=excused) - routine):
        return f"the downgrade does not bring back the contents of {', '.join(changed[:5])}"
    return ""
