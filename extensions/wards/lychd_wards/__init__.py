"""Wards: rules on what an entity and an update may do. docs/wards.md is the manual."""

from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from lychd.api import (
    Call,
    Candidate,
    Context,
    Effect,
    Entry,
    Event,
    Finding,
    LychdError,
    Panel,
    Reply,
    Request,
    Verdict,
    hook,
)
from lychd_wards import force, guarding, loosening, page, updates

if TYPE_CHECKING:
    from typer import Typer


@hook
def commands() -> "Typer":
    from lychd_wards.cli import app

    return app


@hook
def apply(db: Connection, entry: Entry) -> None:
    force.apply(db, entry)
    guarding.apply(db, entry)


@hook
def guard(context: Context, effect: Effect) -> Verdict:
    return guarding.guard(context, effect)


@hook
def holds_text(context: Context, call: Call) -> bool:
    return guarding.holds_text(context, call)


@hook
def after_call(context: Context, call: Call, reply: Reply) -> None:
    guarding.count_tokens(context, call, reply)


@hook
def tick(context: Context) -> None:
    loosening.review(context)
    if broken := force.look(context).broken:  # the host names a fault once
        raise LychdError(f"Of the wards, {broken[0].mistake} `lychd ward check` says more.")


@hook
def answered(context: Context, request: Request) -> None:
    loosening.answered(context, request)


@hook
def on_event(context: Context, event: Event) -> None:
    if event.name == "before-update":
        updates.before_switch(context, event)
        return
    if event.name == "cycle-ended":
        updates.ended(context, event)
    is_cycles = event.name in ("cycle-ended", "after-rebirth", "after-rollback")
    force.settle(context, in_a_cycle=is_cycles)


@hook
def panels(context: Context, entity: str) -> list[Panel]:
    return page.panels(context, entity)


@hook
def inventory(context: Context) -> dict[str, str]:
    """Each version that has ever been in force, so that consent to a loosening takes none away."""
    return {key: "" for (key,) in context.reading().execute("SELECT key FROM wards")}


@hook
def check_candidate(context: Context, candidate: Candidate) -> list[Finding]:
    return updates.check(context, candidate)


@hook
def answer(context: Context, question: Any) -> Any:
    return updates.answer(context, question)
