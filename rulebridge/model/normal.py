"""The normal form in which the evaluator and every exporter read a condition.

It settles the meaning once, so that none of them needs three-valued logic:

- `not` is pushed down to the tests, each of which is then simply false on a missing value;
- `=`, `!=` and order tests on categories become sets, which leaves `Compare` and `Between` to
  numbers and dates;
- a boolean is tested for exactly one value, or for being present;
- a number is an `int` where a double holds all whole numbers of that size, and else a `float`;
- a condition that cannot hold is the empty `Or`.
"""

from collections.abc import Iterable, Mapping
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
)

#: A condition in normal form. Its parts are in normal form too.
Normal = Condition


def normalise(
    condition: Condition, attributes: Mapping[str, Attribute], negate: bool = False
) -> Normal:
    """The normal form that holds exactly when `condition` is true (with `negate`, false)."""
    match condition:
        case Not(part):
            return normalise(part, attributes, not negate)
        case And(parts) | Or(parts):
            connective = And if isinstance(condition, And) != negate else Or
            return _join(connective, (normalise(part, attributes, negate) for part in parts))
        case AtLeast(needed, members):
            if negate:
                needed = sum(member.weight for member in members) - needed + 1
            return AtLeast(
                needed,
                tuple(
                    Member(normalise(m.condition, attributes, negate), m.weight) for m in members
                ),
            )
        case Missing(name, negated):
            return Missing(name, negated != negate)
        case OneOf(name, values, negated):
            return _set(attributes[name], values, negated != negate)
        case Compare(name, Op.EQ | Op.NE as op, value):
            return _set(attributes[name], [value], (op is Op.NE) != negate)
        case Compare() | Between() if attributes[condition.attribute].kind is Kind.ORDERED:
            attribute = attributes[condition.attribute]
            sides = condition.sides if isinstance(condition, Between) else (condition, condition)
            first, second = (_levels(attribute, side) for side in sides)
            return _set(attribute, [level for level in first if level in second], negate)
        case Compare(name, op, value):
            return Compare(name, op.negated if negate else op, canonical(value))
        case Between(name, low, low_op, high_op, high):
            if negate:
                return normalise(And(condition.sides), attributes, negate)
            return Between(name, canonical(low), low_op, high_op, canonical(high))


def _join(connective: type[And] | type[Or], parts: Iterable[Normal]) -> Normal:
    flat: list[Normal] = []
    for part in parts:
        flat.extend(part.parts if isinstance(part, connective) else [part])
    return flat[0] if len(flat) == 1 else connective(tuple(flat))


def _levels(attribute: Attribute, test: Compare) -> dict[Value, None]:
    """The levels of an ordered attribute that pass an order test, lowest first."""
    cut = attribute.values.index(test.value) + (test.op in (Op.LE, Op.GT))
    below = test.op in (Op.LT, Op.LE)
    return dict.fromkeys(attribute.values[:cut] if below else attribute.values[cut:])


def _set(attribute: Attribute, values: Iterable[Value], negated: bool) -> Normal:
    members = tuple(dict.fromkeys(map(canonical, values)))
    if attribute.domain is Domain.BOOLEAN:
        members = tuple(value for value in (True, False) if (value in members) != negated)
        negated = len(members) == 2
        members = () if negated else members
    if not members:
        return Missing(attribute.name, negated=True) if negated else Or(())
    return OneOf(attribute.name, members, negated)


def canonical(value: Value) -> Value:
    """The value as the normal form holds it."""
    if domain_of(value) is not Domain.NUMBER:
        return value
    number = float(cast(float, value))
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
