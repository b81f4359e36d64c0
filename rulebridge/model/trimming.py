"""The ways to make one condition smaller by a step."""

from collections.abc import Iterator
from dataclasses import replace

from rulebridge.model import And, AtLeast, Between, Compare, Condition, Not, OneOf, Op, Or, tests_in


def size(condition: Condition) -> float:
    """Its conditions, and a little for each further value of a set."""
    return sum(
        2
        if isinstance(test, Between)
        else 0.9 + len(test.values) / 10
        if isinstance(test, OneOf)
        else 1
        for test in tests_in(condition)
    )


def trimmed(condition: Condition) -> Iterator[Condition]:
    """The condition without one of its parts, bounds or values; larger cuts first."""
    match condition:
        case And(parts) | Or(parts):
            for index in reversed(range(len(parts))):
                rest = parts[:index] + parts[index + 1 :]
                yield rest[0] if len(rest) == 1 else replace(condition, parts=rest)
            for index, part in enumerate(parts):
                for smaller in trimmed(part):
                    inner = smaller.parts if isinstance(smaller, type(condition)) else (smaller,)
                    yield replace(condition, parts=(*parts[:index], *inner, *parts[index + 1 :]))
        case Not(part):
            yield from map(Not, trimmed(part))
        case AtLeast(needed, members):
            for index, member in enumerate(members):
                before, after = members[:index], members[index + 1 :]
                total = sum(other.weight for other in before + after)
                # As if the member never held, and as if it always did.
                for still in (needed, needed - member.weight):
                    if 0 < still <= total:
                        yield _at_least(AtLeast(still, before + after))
                for smaller in trimmed(member.condition):
                    yield AtLeast(needed, (*before, replace(member, condition=smaller), *after))
        case Between():
            yield from condition.sides
        case OneOf(name, values, negated) if len(values) > 1:
            for index in range(len(values)):
                left = values[:index] + values[index + 1 :]
                single = Compare(name, Op.NE if negated else Op.EQ, left[0])
                yield OneOf(name, left, negated) if left[1:] else single


def _at_least(condition: AtLeast) -> Condition:
    return condition if condition.members[1:] else condition.members[0].condition
