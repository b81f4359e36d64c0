"""The normal form in which the evaluator and every exporter read a condition.

It settles the meaning once, so that none of them needs three-valued logic:

- `not` is pushed down to the tests, each of which is then simply false on a missing value;
- `=`, `!=` and order tests on categories become sets, which leaves `Compare` and `Between` to
  numbers and dates;
- a boolean is tested for exactly one value, or for being present;
- a number is an `int` where a double holds all whole numbers of that size, and else a `float`;
- a condition that cannot hold is the empty `Or`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from rulebridge.model.attributes import Attribute, Domain, Kind, Value, domain_of
from rulebridge.model.conditions import (
    And,
    AtLeast,
    Between,
    Compare,
    Condition,
    Member,
    Missing,
    Not,
    OneOf,
    Op,
    Or,
    Test,
    map_tests,
)
from rulebridge.model.tidy import negation

#: A condition in normal form. Its parts are in normal form too.
Normal = Condition


def normalise(
    condition: Condition, attributes: Mapping[str, Attribute], negate: bool = False
) -> Normal:
    """The normal form that holds exactly when `condition` is true (with `negate`, false)."""
    if negate:
        # Order tests on levels become sets first, so that their opposite is `not in`.
        with_sets = map_tests(condition, lambda test: _with_levels_listed(test, attributes))
        condition = negation(with_sets)
    match condition:
        case Not(part):
            return normalise(part, attributes, negate=True)
        case And(parts) | Or(parts):
            return _join(type(condition), (normalise(part, attributes) for part in parts))
        case AtLeast(needed, members):
            normal = (Member(normalise(m.condition, attributes), m.weight) for m in members)
            return AtLeast(needed, tuple(normal))
    match test := _with_levels_listed(condition, attributes):
        case OneOf(name, values, negated):
            return _set(attributes[name], values, negated)
        case Compare(name, Op.EQ | Op.NE as op, value):
            return _set(attributes[name], [value], op is Op.NE)
        case Compare(name, op, value):
            return Compare(name, op, canonical(value))
        case Between(name, low, low_op, high_op, high):
            return Between(name, canonical(low), low_op, high_op, canonical(high))
    return test


def _join(connective: type[And] | type[Or], parts: Iterable[Normal]) -> Normal:
    flat: list[Normal] = []
    for part in parts:
        flat.extend(part.parts if isinstance(part, connective) else [part])
    return flat[0] if len(flat) == 1 else connective(tuple(flat))


def _with_levels_listed(test: Test, attributes: Mapping[str, Attribute]) -> Test:
    """An order test on an ordered attribute as the set of its levels. Other tests stay."""
    if isinstance(test, Between):
        bounds: Sequence[Compare] = test.sides
    elif isinstance(test, Compare) and test.op not in (Op.EQ, Op.NE):
        bounds = [test]
    else:
        return test
    attribute = attributes[test.attribute]
    if attribute.kind is not Kind.ORDERED:
        return test
    levels = attribute.values
    start, stop = 0, len(levels)
    for bound in bounds:
        cut = levels.index(bound.value) + (bound.op in (Op.LE, Op.GT))
        if bound.op.is_upper_bound:
            stop = cut
        else:
            start = cut
    return OneOf(attribute.name, levels[start:stop])


def _set(attribute: Attribute, values: Iterable[Value], negated: bool) -> Normal:
    members = tuple(dict.fromkeys(map(canonical, values)))
    if attribute.domain is Domain.BOOLEAN:
        members = tuple(value for value in (True, False) if (value in members) != negated)
        if len(members) == 2:
            return Missing(attribute.name, negated=True)
        negated = False
    if not members:
        return Missing(attribute.name, negated=True) if negated else Or(())
    return OneOf(attribute.name, members, negated)


def canonical(value: Value) -> Value:
    """The value as the normal form holds it."""
    if domain_of(value) is not Domain.NUMBER:
        return value
    number = float(cast(float, value))
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
