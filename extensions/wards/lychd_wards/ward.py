"""One ward, as its file has it, and what it alone decides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from lychd.api import Duration, Effect, Name, Table, Text
from lychd_wards.conditions import Condition, Texts, is_named

Kind = Literal["call", "tool", "text", "scaffold", "ceremony", "path"]
Decision = Literal["allow", "ask", "deny"]
Counted = Literal["calls", "tokens", "tools"]
strictness = ("allow", "ask", "deny").index
DETAILS = {
    "call": ("origin",),
    "text": ("text",),
    "scaffold": ("author", "protection", "text"),
    "ceremony": ("ceremony", "step", "block", "action"),
    "path": ("repository", "by"),
}


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    ward: str
    rule: str  # such as "deny 2"
    reason: str = ""

    def __str__(self) -> str:
        return f"The ward {self.ward} ({self.rule}){f': {self.reason}' if self.reason else '.'}"


class Rule(Table):
    kind: Kind
    name: Texts = ("*",)
    where: dict[str, Condition] = Field(default_factory=dict)
    reason: Text = ""

    @model_validator(mode="after")
    def _knows_its_details(self) -> Self:
        if (known := DETAILS.get(self.kind)) and (unknown := self.where.keys() - known):
            raise ValueError(f"has `{min(unknown)}`, but a {self.kind} has {', '.join(known)}")
        return self

    def applies(self, effect: Effect, *, wary: bool) -> bool:
        if effect.kind != self.kind or not is_named(self.name, effect.name, wary=wary):
            return False
        details = effect.details.get("arguments") if self.kind == "tool" else {**effect.details}
        if details is None:  # they could not be read
            return wary or not self.where
        return all(test.holds(key, details, wary=wary) for key, test in self.where.items())


class Budget(Table):
    counts: Counted
    most: int = Field(ge=0, strict=True)
    per: Duration = Field(gt=0)
    name: Texts = ("*",)
    then: Literal["ask", "deny"] = "deny"

    @model_validator(mode="after")
    def _names_tools(self) -> Self:
        if "name" in self.model_fields_set and self.counts != "tools":
            raise ValueError("has a `name`, which is only for a budget of tools")
        return self

    def covers(self, name: str) -> bool:
        return is_named(self.name, name, wary=True)

    def applies(self, effect: Effect) -> bool:
        kind = "tool" if self.counts == "tools" else "call"
        return effect.kind == kind and self.covers(effect.name)


Used = Callable[[Budget], int]  # how much of it is gone, in the period that ends now


class Case(Table):
    kind: Kind
    name: str = ""
    details: dict[str, JsonValue] = Field(default_factory=dict)  # of a tool, its arguments
    used: dict[Counted, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)

    def effect(self, entity: str) -> Effect:
        details = {"arguments": self.details} if self.kind == "tool" else self.details
        return Effect(self.kind, entity, self.name or "content" * (self.kind == "text"), details)

    def usage(self, budget: Budget) -> int:
        return self.used.get(budget.counts, 0)


class Ward(Table):
    description: Text = ""
    entities: tuple[Name, ...] = ()  # none: all of them
    otherwise: dict[Kind, Decision] = Field(default_factory=dict)
    allow: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    budget: tuple[Budget, ...] = ()
    must_allow: tuple[Case, ...] = ()
    must_ask: tuple[Case, ...] = ()
    must_deny: tuple[Case, ...] = ()

    def concerns(self, entity: str) -> bool:
        return not self.entities or entity in self.entities

    def restricts(self, kind: Kind) -> bool:
        has_rule = any(rule.kind == kind for rule in self.ask + self.deny)
        return has_rule or self.otherwise.get(kind, "allow") != "allow"

    def examples(self) -> Iterator[tuple[str, Decision, Case]]:
        """Each with its label, and the decision that it must get."""
        groups: dict[Decision, tuple[Case, ...]]
        groups = {"allow": self.must_allow, "ask": self.must_ask, "deny": self.must_deny}
        for decision, cases in groups.items():
            for number, case in enumerate(cases, 1):
                what = f"{case.kind} {case.name}".strip()
                yield f"must_{decision} {number} ({what})", decision, case

    def rulings(self, name: str, effect: Effect, used: Used) -> list[Ruling]:
        if effect.kind != "path" and not self.concerns(effect.entity):
            return []
        groups: dict[Decision, tuple[Rule, ...]]
        groups = {"deny": self.deny, "ask": self.ask, "allow": self.allow}
        found = [
            Ruling(decision, name, f"{decision} {number}", rule.reason)
            for decision, rules in groups.items()
            for number, rule in enumerate(rules, 1)
            if rule.applies(effect, wary=decision != "allow")
        ]
        if not found and (default := self.otherwise.get(effect.kind)):
            found.append(Ruling(default, name, "otherwise", "none of its rules names this."))
        for number, budget in enumerate(self.budget, 1):
            if budget.applies(effect) and used(budget) >= budget.most:
                reason = f"its {budget.most} {budget.counts} in {period(budget.per)} are used."
                found.append(Ruling(budget.then, name, f"budget {number}", reason))
        return found


def period(seconds: float) -> str:
    units = {"d": 86400, "h": 3600, "m": 60}
    unit = next((unit for unit, size in units.items() if not seconds % size), "s")
    return f"{seconds / units.get(unit, 1):g}{unit}"


def strictest(rulings: list[Ruling]) -> Ruling | None:
    return max(rulings, key=lambda ruling: strictness(ruling.decision), default=None)


def decision(rulings: list[Ruling]) -> Decision:
    return deciding.decision if (deciding := strictest(rulings)) else "allow"
