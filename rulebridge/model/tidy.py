"""Conditions as code spells them, made into what a person would write.

Here a condition is simply true or not. Code has guards for missing values that rules do not need.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from rulebridge.model.attributes import Attribute, Kind, Value, domain_of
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

ALWAYS, NEVER = And(()), Or(())
_LOWER = (Op.GT, Op.GE)


def negation(condition: Condition) -> Condition:
    """True where `condition` is false, and like it unknown on a missing value: SQL's NOT."""
    return _opposite(condition, or_missing=False)


def complement(condition: Condition) -> Condition:
    """True wherever `condition` is not, missing values included: an `else` branch."""
    return _opposite(condition, or_missing=True)


def _opposite(condition: Condition, *, or_missing: bool) -> Condition:
    match condition:
        case Not(part):
            return _opposite(negation(part), or_missing=or_missing)
        case And(parts) | Or(parts):
            opposites = tuple(_opposite(part, or_missing=or_missing) for part in parts)
            return Or(opposites) if isinstance(condition, And) else And(opposites)
        case AtLeast(needed, members):
            return AtLeast(
                sum(member.weight for member in members) - needed + 1,
                tuple(
                    Member(_opposite(m.condition, or_missing=or_missing), m.weight) for m in members
                ),
            )
        case Missing(name, negated):
            return Missing(name, not negated)
        case Between():
            return _opposite(And(condition.sides), or_missing=or_missing)
        case Compare():
            opposite: Condition = replace(condition, op=condition.op.negated)
        case OneOf():
            opposite = replace(condition, negated=not condition.negated)
    return Or((opposite, Missing(condition.attribute))) if or_missing else opposite


def tidy(condition: Condition) -> Condition:
    """An equivalent condition without `not`, nested `and` or `or`, guards or repeats.

    ALWAYS and NEVER remain only as the whole. Order tests must be on numbers and dates.
    """
    match condition:
        case Not(part):
            return tidy(negation(part))
        case And(parts):
            flat = both(map(tidy, parts))
            return both(_conjuncts(flat.parts)) if isinstance(flat, And) else flat
        case Or(parts):
            flat = either(map(tidy, parts))
            return either(_disjuncts(flat.parts)) if isinstance(flat, Or) else flat
        case AtLeast(needed, members):
            members = tuple(Member(tidy(m.condition), m.weight) for m in members if m.weight)
            needed -= sum(m.weight for m in members if m.condition == ALWAYS)
            members = tuple(m for m in members if m.condition not in (ALWAYS, NEVER))
            if needed > sum(member.weight for member in members):
                return NEVER
            return AtLeast(needed, members) if needed > 0 else ALWAYS
        case Compare(name, Op.EQ | Op.NE as op, value):
            return OneOf(name, (value,), op is Op.NE)
        case OneOf(name, (), negated):
            return Missing(name, negated=True) if negated else NEVER
    return condition


def both(parts: Iterable[Condition]) -> Condition:
    """`and`. It takes no more parts once one is NEVER."""
    return _joined(And, parts)


def either(parts: Iterable[Condition]) -> Condition:
    """`or`. It takes no more parts once one is ALWAYS."""
    return _joined(Or, parts)


def _joined(connective: type[And | Or], parts: Iterable[Condition]) -> Condition:
    kept: list[Condition] = []
    for part in parts:
        if isinstance(part, connective):
            kept += part.parts
        elif isinstance(part, And | Or) and not part.parts:
            return part
        else:
            kept.append(part)
    return kept[0] if len(kept) == 1 else connective(tuple(kept))


def cut(bound: Compare) -> tuple[Any, bool]:
    """Where an order test cuts: just below its value, or just above."""
    return bound.value, bound.op in (Op.GT, Op.LE)


def _conjuncts(parts: Sequence[Condition]) -> Sequence[Condition]:
    """A guard goes where another part implies it, and tests on one attribute merge."""
    if len({part.attribute for part in parts if isinstance(part, Test)}) == len(parts):
        return parts
    present = {name for part in parts if not isinstance(part, Missing) for name in present_in(part)}
    merged: dict[object, Condition] = {}
    for part in (side for p in parts for side in (p.sides if isinstance(p, Between) else [p])):
        key: object = part
        match part:
            case Missing(name, True) if name in present:
                continue
            case OneOf(name, values, True):
                earlier = cast(OneOf, merged.get(key := (name, domain_of(values[0]), None), part))
                part = OneOf(name, tuple(dict.fromkeys(earlier.values + values)), True)
            case Compare(name, op, value):
                other = cast(
                    Compare, merged.get(key := (name, domain_of(value), op in _LOWER), part)
                )
                part = (max if op in _LOWER else min)(other, part, key=cut)
        merged[key] = part
    for key, lower in list(merged.items()):
        if isinstance(lower, Compare) and lower.op in _LOWER:
            upper_key = (lower.attribute, domain_of(lower.value), False)
            if isinstance(upper := merged.pop(upper_key, None), Compare):
                merged[key] = Between(
                    lower.attribute, lower.value, lower.op.mirrored, upper.op, upper.value
                )
    return list(merged.values())


def _disjuncts(parts: Sequence[Condition]) -> list[Condition]:
    """`x = a or x = b` is a set."""
    merged: dict[object, Condition] = {}
    sets: dict[object, dict[Value, None]] = {}
    for part in parts:
        key: object = part
        if isinstance(part, OneOf) and not part.negated:
            key = part.attribute, domain_of(part.values[0])
            sets.setdefault(key, {}).update(dict.fromkeys(part.values))
        merged.setdefault(key, part)
    return [
        replace(cast(OneOf, part), values=tuple(sets[key])) if key in sets else part
        for key, part in merged.items()
    ]


def present_in(condition: Condition) -> set[str]:
    """Attributes that have a value wherever `condition` holds."""
    match condition:
        case And(parts):
            return set().union(*map(present_in, parts))
        case Or(parts):
            return set.intersection(*map(present_in, parts)) if parts else set()
        case Missing(name, negated):
            return {name} if negated else set()
        case Compare() | Between() | OneOf():
            return {condition.attribute}
    return set()


def written(condition: Condition, attributes: Mapping[str, Attribute]) -> Condition:
    return map_tests(condition, lambda test: plainest(test, attributes))


def plainest(test: Test, attributes: Mapping[str, Attribute]) -> Test:
    """A set of one value as `=`, and one of neighbouring levels as an order test."""
    if not isinstance(test, OneOf):
        return test
    name, attribute = test.attribute, attributes[test.attribute]
    if len(test.values) == 1:
        return Compare(name, Op.NE if test.negated else Op.EQ, test.values[0])
    levels = attribute.values
    if attribute.kind is Kind.ORDERED and not test.negated and set(test.values) <= set(levels):
        low, *_, high = ranks = sorted(map(levels.index, set(test.values))) * 2
        if high - low + 1 == len(ranks) // 2:
            if high == len(levels) - 1:
                return Compare(name, Op.GE, levels[low])
            if low == 0:
                return Compare(name, Op.LE, levels[high])
            return Between(name, levels[low], Op.LE, Op.LE, levels[high])
    return test
