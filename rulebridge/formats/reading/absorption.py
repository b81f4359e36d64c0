"""Simplifying a condition that was put together from many pieces, such as the path in a tree.

Within an `and`, each test is a fact that may settle the other tests on its attribute.
"""

from collections.abc import Iterable, Iterator, Mapping

from rulebridge.model import (
    And,
    AtLeast,
    Between,
    Compare,
    Condition,
    Domain,
    Member,
    Missing,
    OneOf,
    Or,
    conjuncts,
    domain_of,
)
from rulebridge.model.conditions import split_ranges
from rulebridge.model.tidy import ALWAYS, NEVER, always_if, both, either, tidy
from rulebridge.model.value_set import SimpleTest, ValueSet, passes

#: For each attribute, tests that are known to hold.
_Facts = Mapping[str, tuple[SimpleTest, ...]]


def settled(condition: Condition) -> Condition:
    """An equivalent condition: `x = a and (x != b or x is missing)` is `x = a`."""
    parts = conjuncts(condition)
    if len({part.attribute for part in parts if isinstance(part, SimpleTest)}) == len(parts):
        return condition
    condition = tidy(condition)
    while True:
        simpler = _given(condition, {})
        if simpler != condition:
            simpler = tidy(simpler)
        if simpler == condition:
            return condition
        condition = simpler


def readable(condition: Condition) -> Condition:
    """As `settled`, but a rule that can never fire keeps the tests that its author gave it."""
    simpler = settled(condition)
    return condition if simpler == NEVER else simpler


def _given(condition: Condition, facts: _Facts) -> Condition:
    """What is left of a condition where the facts hold."""
    match condition:
        case Or(parts):
            return either(_given(part, facts) for part in parts)
        case AtLeast(needed, members):
            changed = (Member(_given(m.condition, facts), m.weight) for m in members)
            return AtLeast(needed, tuple(changed))
        case Between():
            return _given(And(condition.sides), facts)
        case And(parts):
            flat = split_ranges(parts)
            known = dict(facts)
            for position in sorted(range(len(flat)), key=lambda n: _turn(flat[n])):
                flat[position] = part = _given(flat[position], known)
                if isinstance(part, SimpleTest):
                    known[part.attribute] = (*known.get(part.attribute, ()), part)
            return both(_factored(flat))
        case OneOf(_, (bool(), bool()), True):
            return NEVER
        case Compare() | OneOf() | Missing():
            for fact in facts.get(condition.attribute, ()):
                if isinstance(condition, SimpleTest):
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


def _turn(part: Condition) -> int:
    """The parts that say most about an attribute become facts first."""
    if isinstance(part, OneOf):
        return 2 if part.negated else 0
    if isinstance(part, Compare):
        return 1
    return 3 if isinstance(part, Missing) else 4


def _domain(test: Compare | OneOf) -> Domain:
    return domain_of(test.value if isinstance(test, Compare) else test.values[0])


def _beside(test: SimpleTest, fact: SimpleTest) -> Condition:
    """What is left of `test` where `fact`, on the same attribute, holds."""
    if isinstance(fact, Missing) and not fact.negated:
        return always_if(passes(test, None))
    if isinstance(test, Missing):
        return always_if(test.negated)
    if isinstance(fact, Missing) or _domain(test) is not _domain(fact):
        return test
    possible, passing = ValueSet.of(fact), ValueSet.of(test)
    if possible <= passing:
        return ALWAYS
    if possible.isdisjoint(passing):
        return NEVER
    if isinstance(test, OneOf):
        values = tuple(value for value in test.values if value in possible)
        return OneOf(test.attribute, values, test.negated)
    return test
