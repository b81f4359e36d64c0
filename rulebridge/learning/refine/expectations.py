"""Keeping `expect` lines true after refining, with a rule for each that the data would break."""

from dataclasses import replace

from rulebridge.analysis.logic.locks import Place
from rulebridge.learning.refine.search import Draft
from rulebridge.model import (
    VOTE,
    Attribute,
    Comments,
    Compare,
    Condition,
    Default,
    Expectation,
    Missing,
    Model,
    OneOf,
    Op,
    Rule,
    Value,
    all_of,
)
from rulebridge.runtime import Decisions
from rulebridge.runtime.gains import Slot

_WHY = Comments(("keeps an `expect` line true",))


def pinned(old: Model, draft: Draft) -> Draft:
    """A rule covers all rows with the line's values or, if that would do harm, just its one row."""

    def decided(own: Draft) -> Decisions:
        default = None if own.default is None else Default(own.default)
        return Decisions.of_rows(replace(old, rules=tuple(own.rules), default=default), rows)

    def holding(decisions: Decisions) -> set[int]:
        return {i for i, a in enumerate(decisions.answers()) if a == old.expectations[i].label}

    rows = [dict(expectation.row) for expectation in old.expectations]
    promised = holding(Decisions.of_rows(old, rows))
    while broken := promised - (held := holding(now := decided(draft))):
        index = min(broken, key=lambda i: (len(rows[i]), i))
        expectation, rules, at = old.expectations[index], draft.rules, int(now.positions[index])
        against = sum(rule.weight for rule in rules if rule.label != expectation.label)
        weight = 1 + against * (old.policy is VOTE)
        for condition in _conditions(expectation, now.model, old):
            rule = Rule(condition, expectation.label, comments=_WHY, weight=weight)
            fixed = replace(draft, slots=(*draft.slots[:at], Slot(rule, None), *draft.slots[at:]))
            holds = (held & promised) | {index} <= holding(decided(fixed))
            if holds and Place(old, rules[:at], rules[at:]).spares_locks(None, rule):
                draft = fixed
                break
        else:
            return Draft.of(old)
    return draft


def _conditions(expectation: Expectation, new: Model, old: Model) -> list[Condition]:
    given = [_is(old.attribute[name], value) for name, value in expectation.row]
    stated = {name for each in old.expectations for name, _ in each.row}
    tested = {*new.tested, *old.tested, *stated} or {*old.attribute}
    omitted = tested.difference(dict(expectation.row))
    exact = [*given, *(Missing(name) for name in old.attribute if name in omitted)]
    return [all_of(tests) for tests in (given, exact) if tests]


def _is(attribute: Attribute, value: Value) -> Condition:
    if attribute.values and value not in attribute.values:
        return OneOf(attribute.name, attribute.values, negated=True)
    return Compare(attribute.name, Op.EQ, value)
