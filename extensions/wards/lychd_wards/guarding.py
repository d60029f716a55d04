"""Judge an effect as it happens, and count it against the budgets."""

import json
import time
from contextlib import nullcontext
from functools import partial
from sqlite3 import Connection

from lychd.api import Call, Context, Effect, Entry, Reply, Verdict
from lychd_wards import force, versions
from lychd_wards.versions import Version
from lychd_wards.ward import Budget, Ruling, strictest

_CHARACTERS_A_TOKEN = 3  # few, so that an estimate errs on the high side
_AT_ONCE = 2  # seconds: a call that fails within them is taken to have cost nothing


def rulings(context: Context, wards: list[Version], effect: Effect) -> list[Ruling]:
    return versions.rulings(wards, effect, partial(used, context, effect.entity))


def guard(context: Context, effect: Effect) -> Verdict:
    wards = force.settle(context).in_force
    counting = [one for one in _budgets(wards, effect) if one.counts != "tokens"]
    with context.writing() if counting else nullcontext():  # or two could take the last one
        ruling = strictest(rulings(context, wards, effect))
        if counting and not (ruling and ruling.decision == "deny"):
            _count(context, counting, effect, 1)
    if not ruling:
        return Verdict("allow")
    record(context, effect, ruling)
    return Verdict(ruling.decision, str(ruling))


def record(context: Context, effect: Effect, ruling: Ruling) -> None:
    whose = f" of {effect.entity}" if effect.entity else ""
    what = f"{effect.kind} {effect.name[:200]}".strip()
    context.log(ruling.decision, f"{what}{whose}: {ruling.ward} ({ruling.rule})")


def holds_text(context: Context, call: Call) -> bool:
    return any(
        not one.ward or (one.ward.concerns(call.entity) and one.ward.restricts("text"))
        for one in force.settle(context).in_force
    )


def count_tokens(context: Context, call: Call, reply: Reply) -> None:
    effect = Effect("call", call.entity)
    budgets = [
        one for one in _budgets(force.look(context).in_force, effect) if one.counts == "tokens"
    ]
    if budgets and (tokens := _tokens(call, reply)):
        _count(context, budgets, effect, tokens)


def _tokens(call: Call, reply: Reply) -> int:
    """A stream seldom reports its usage, and must not be free for that."""
    if any(effect.kind == "call" for effect, _ in reply.withheld):
        return 0
    if isinstance(total := reply.usage.get("total_tokens"), int) and total > 0:
        return total
    withheld = [dict(effect.details) for effect, _ in reply.withheld]
    if reply.error and not (reply.text or withheld or reply.seconds > _AT_ONCE):
        return 0
    said = [call.body, reply.text, reply.tool_calls, withheld]
    return len(json.dumps(said, default=str)) // _CHARACTERS_A_TOKEN


def _budgets(wards: list[Version], effect: Effect) -> list[Budget]:
    concerned = (one.ward for one in wards if one.ward and one.ward.concerns(effect.entity))
    return [budget for ward in concerned for budget in ward.budget if budget.applies(effect)]


def _count(context: Context, budgets: list[Budget], effect: Effect, amount: int) -> None:
    now = time.time()
    spent = {"entity": effect.entity, "counts": budgets[0].counts, "name": effect.name}
    until = now + max(budget.per for budget in budgets)
    context.keep("use", spent | {"amount": amount, "time": now, "until": until})


def used(context: Context, entity: str, budget: Budget) -> int:
    query = (
        "SELECT name, sum(amount) FROM wards_used "
        "WHERE entity = ? AND counts = ? AND time > ? GROUP BY name"
    )
    rows = context.reading().execute(query, (entity, budget.counts, time.time() - budget.per))
    return sum(amount for name, amount in rows if budget.covers(name))


def apply(db: Connection, entry: Entry) -> None:
    if entry.kind == "use":
        db.execute("DELETE FROM wards_used WHERE until < ?", [entry.data["time"]])
        insert = "INSERT INTO wards_used VALUES (:entity, :counts, :name, :amount, :time, :until)"
        db.execute(insert, dict(entry.data))
