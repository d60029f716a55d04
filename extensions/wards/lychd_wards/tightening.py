"""Whether a ward is surely as strict as another. What cannot be seen at a glance is not."""

from collections.abc import Iterable

from lychd_wards.ward import Budget, Rule, Ward, strictness


def is_as_strict(new: Ward, old: Ward) -> bool:
    def default(rule: Rule) -> str:
        return old.otherwise.get(rule.kind, "allow")

    return (
        (not new.entities or (bool(old.entities) and {*old.entities} <= {*new.entities}))
        and all(
            strictness(new.otherwise.get(kind, "allow")) >= strictness(decision)
            for kind, decision in old.otherwise.items()
        )
        and all(_is_covered(rule, new.deny) for rule in old.deny)
        and all(_is_covered(rule, new.deny + new.ask) for rule in old.ask)
        # A rule that allows or asks takes its cases away from `otherwise`.
        and all(default(rule) == "allow" or _is_covered(rule, old.allow) for rule in new.allow)
        and all(default(rule) != "deny" or _is_covered(rule, old.ask) for rule in new.ask)
        and all(any(_is_as_small(one, budget) for one in new.budget) for budget in old.budget)
        # These judge updates.
        and all(case in new.must_deny for case in old.must_deny)
        and all(case in new.must_deny + new.must_ask for case in old.must_ask)
    )


def _has_names(wider: Rule | Budget, other: Rule | Budget) -> bool:
    return "*" in wider.name or {*other.name} <= {*wider.name}


def _is_covered(rule: Rule, others: Iterable[Rule]) -> bool:
    return any(
        other.kind == rule.kind
        and _has_names(other, rule)
        and all(rule.where.get(key) == test for key, test in other.where.items())
        for other in others
    )


def _is_as_small(new: Budget, old: Budget) -> bool:
    is_same = new.counts == old.counts and _has_names(new, old)
    is_smaller = new.most <= old.most and new.per >= old.per
    return is_same and is_smaller and strictness(new.then) >= strictness(old.then)
