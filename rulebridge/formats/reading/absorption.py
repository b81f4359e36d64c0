"""Conditions put together from many pieces, without the tests that their neighbours settle."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from rulebridge.model import (
    And,
    AtLeast,
    Between,
    Compare,
    Condition,
    Member,
    Missing,
    OneOf,
    Op,
    Or,
    Value,
    conjuncts,
    domain_of,
    values_in,
)
from rulebridge.model.tidy import ALWAYS, NEVER, both, cut, either, tidy

__all__ = ["Simple", "both", "either", "passes", "readable", "settled"]

#: A test in its simplest form: a `Compare` is an order test.
Simple = Compare | OneOf | Missing


def passes(test: Simple, value: Value | None) -> bool:
    if isinstance(test, Missing):
        return (value is None) != test.negated
    if value is None:
        return False
    if isinstance(test, OneOf):
        return (value in test.values) != test.negated
    return test.op.holds(value, test.value)


def settled(condition: Condition) -> Condition:
    """An equivalent condition: `x = a and (x != b or x is missing)` is `x = a`."""
    parts = conjuncts(condition)
    if len({part.attribute for part in parts if isinstance(part, Simple)}) == len(parts):
        return condition
    condition = tidy(condition)
    while (simpler := _given(condition, {})) != condition:
        if (simpler := tidy(simpler)) == condition:
            break
        condition = simpler
    return condition


def readable(condition: Condition) -> Condition:
    """As `settled`, but a rule that can never fire keeps the tests that its author gave it."""
    simpler = settled(condition)
    return condition if simpler == NEVER else simpler


def _given(condition: Condition, facts: Mapping[str, tuple[Simple, ...]]) -> Condition:
    match condition:
        case Or(parts):
            return either(_given(part, facts) for part in parts)
        case AtLeast(needed, members):
            changed = (Member(_given(m.condition, facts), m.weight) for m in members)
            return AtLeast(needed, tuple(changed))
        case Between():
            return _given(And(condition.sides), facts)
        case And(parts):
            flat: list[Condition] = [
                x for p in parts for x in (p.sides if isinstance(p, Between) else [p])
            ]
            known = dict(facts)
            for position in sorted(range(len(flat)), key=lambda n: _vagueness(flat[n])):
                flat[position] = part = _given(flat[position], known)
                if isinstance(part, Simple):
                    known[part.attribute] = (*known.get(part.attribute, ()), part)
            return both(_factored(flat))
        case OneOf(_, (bool(), bool()), True):
            return NEVER
        case Compare() | OneOf() | Missing():
            for fact in facts.get(condition.attribute, ()):
                if isinstance(condition, Simple):
                    condition = _beside(condition, fact)
    return condition


def _factored(parts: Iterable[Condition]) -> Iterator[Condition]:
    """`(a or x is missing) and (b or x is missing)` is `a and b or x is missing`."""
    groups: dict[Condition, list[Condition]] = {}
    for part in parts:
        match part:
            case Or((other, Missing(_, False) as blank)) if other != blank:
                groups.setdefault(Or((blank,)), []).append(other)
            case _:
                groups.setdefault(part, [])
    for key, others in groups.items():
        yield either([both(others), key]) if others else key


def _vagueness(part: Condition) -> int:
    if isinstance(part, OneOf):
        return 2 * part.negated
    return 1 if isinstance(part, Compare) else 3 if isinstance(part, Missing) else 4


def _beside(test: Simple, fact: Simple) -> Condition:
    """What is left of `test` where `fact`, on the same attribute, holds."""
    if fact == Missing(fact.attribute):
        return ALWAYS if passes(test, None) else NEVER
    if isinstance(test, Missing):
        return ALWAYS if test.negated else NEVER
    if len({domain_of(value) for each in (test, fact) for value in values_in(each)[:1]}) > 1:
        return test
    if isinstance(fact, OneOf) and not fact.negated:
        verdicts = {passes(test, value) for value in fact.values}
        if len(verdicts) == 1:
            return ALWAYS if True in verdicts else NEVER
    if isinstance(test, OneOf):
        values = tuple(value for value in test.values if passes(fact, value))
        return replace(test, values=values) if values else ALWAYS if test.negated else NEVER
    if not isinstance(fact, Compare):
        return test
    is_upper = fact.op in (Op.LT, Op.LE)
    if not (cut(fact) <= cut(test) if is_upper else cut(fact) >= cut(test)):
        return test
    return ALWAYS if is_upper == (test.op in (Op.LT, Op.LE)) else NEVER
