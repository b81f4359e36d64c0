"""Rewriting conditions: their opposites, and the form that a person would write.

Here a condition is simply true or not. Code has guards for missing values that rules do not need.
Checksums in rule files are taken of tidied conditions, so what `tidy` gives must not change.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from rulebridge.model.attributes import Attribute, Kind, domain_of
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
    split_ranges,
)
from rulebridge.model.value_set import ValueSet

ALWAYS, NEVER = And(()), Or(())


def always_if(holds: bool) -> Condition:
    return ALWAYS if holds else NEVER


def negation(condition: Condition) -> Condition:
    """True where `condition` is false, and like it unknown on a missing value: SQL's NOT."""
    return _opposite(condition, or_missing=False)


def complement(condition: Condition) -> Condition:
    """True wherever `condition` is not, missing values included: an `else` branch."""
    return _opposite(condition, or_missing=True)


def _opposite(condition: Condition, *, or_missing: bool) -> Condition:
    match condition:
        case Not(part):
            return complement(negation(part)) if or_missing else part
        case And(parts) | Or(parts):
            opposites = tuple(_opposite(part, or_missing=or_missing) for part in parts)
            return Or(opposites) if isinstance(condition, And) else And(opposites)
        case AtLeast(needed, members):
            failing = (_opposite(m.condition, or_missing=or_missing) for m in members)
            return falls_short(needed, members, failing)
        case Missing(name, negated):
            return Missing(name, not negated)
        case Between():
            return _opposite(And(condition.sides), or_missing=or_missing)
        case Compare(name, op, value):
            opposite: Condition = Compare(name, op.negated, value)
        case OneOf(name, values, negated):
            opposite = OneOf(name, values, not negated)
    return Or((opposite, Missing(condition.attribute))) if or_missing else opposite


def falls_short(needed: int, members: Sequence[Member], failing: Iterable[Condition]) -> AtLeast:
    """The opposite of `at least`, given where each member fails: too much weight is lost."""
    weights = [member.weight for member in members]
    return AtLeast(sum(weights) - needed + 1, tuple(map(Member, failing, weights)))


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
            return (
                either(_merged(flat.parts, _kind_in_or, Or).values())
                if isinstance(flat, Or)
                else flat
            )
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


def _conjuncts(parts: Sequence[Condition]) -> Iterable[Condition]:
    """Drop the guards that other parts imply, and merge the tests on each attribute."""
    if len({part.attribute for part in parts if isinstance(part, Test)}) == len(parts):
        return parts
    present = {name for part in parts if not isinstance(part, Missing) for name in present_in(part)}
    needed = [
        part
        for part in split_ranges(parts)
        if not (isinstance(part, Missing) and part.negated and part.attribute in present)
    ]
    merged = _merged(needed, _kind_in_and, And)
    for kind, lower in list(merged.items()):
        if isinstance(lower, Compare) and lower.op.is_lower_bound:
            upper_kind = _kind_in_and(Compare(lower.attribute, Op.LT, lower.value))
            if isinstance(upper := merged.pop(upper_kind, None), Compare):
                merged[kind] = Between.of(lower, upper)
    return merged.values()


def _kind_in_and(part: Condition) -> Hashable:
    """Under `and`, lower bounds merge with each other. So do upper bounds, and `not in` tests."""
    if isinstance(part, Compare):
        return part.attribute, domain_of(part.value), part.op.is_lower_bound
    if isinstance(part, OneOf) and part.negated:
        return part.attribute, domain_of(part.values[0])
    return part


def _kind_in_or(part: Condition) -> Hashable:
    """Under `or`, only `in` tests merge."""
    if isinstance(part, OneOf) and not part.negated:
        return part.attribute, domain_of(part.values[0])
    return part


def _merged(
    parts: Iterable[Condition],
    kind_of: Callable[[Condition], Hashable],
    connective: type[And | Or],
) -> dict[Hashable, Condition]:
    """One condition for each kind of part, at the place of the first. A repeated part goes."""
    groups: dict[Hashable, list[Condition]] = {}
    for part in parts:
        groups.setdefault(kind_of(part), []).append(part)
    merged: dict[Hashable, Condition] = {}
    for kind, group in groups.items():
        first = group[0]
        if kind is first:
            # These are repeats, though they may be spelt differently, as `1` and `1.0` are.
            merged[kind] = group[-1] if connective is And else first
        elif isinstance(first, OneOf) and (len(group) > 1 or len(first.values) > 1):
            merged[kind] = ValueSet.of(connective(tuple(group))).listing(first.attribute)
        elif isinstance(first, Compare) and len(group) > 1:
            (merged[kind],) = ValueSet.of(connective(tuple(group))).bounds(first.attribute)
        else:
            merged[kind] = first
    return merged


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
    """The condition with each test in its plainest form."""
    return map_tests(condition, lambda test: plainest(test, attributes))


def plainest(test: Test, attributes: Mapping[str, Attribute]) -> Test:
    """A set of one value as `=`, and one of neighbouring levels as an order test."""
    if not isinstance(test, OneOf):
        return test
    name, attribute = test.attribute, attributes[test.attribute]
    if len(test.values) == 1:
        return test.shortest
    levels = attribute.values
    if attribute.kind is not Kind.ORDERED or test.negated or not set(test.values) <= set(levels):
        return test
    ranks = sorted(map(levels.index, set(test.values)))
    low, high = ranks[0], ranks[-1]
    if high - low + 1 != len(ranks):
        return test
    if high == len(levels) - 1:
        return Compare(name, Op.GE, levels[low])
    if low == 0:
        return Compare(name, Op.LE, levels[high])
    return Between(name, levels[low], Op.LE, Op.LE, levels[high])
