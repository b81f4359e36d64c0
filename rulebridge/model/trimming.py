"""The ways to make one condition smaller by a step."""

from collections.abc import Iterator
from dataclasses import replace

from rulebridge.model import And, AtLeast, Between, Condition, Not, OneOf, Or, Test, tests_in


def size(condition: Condition) -> float:
    """The number of its tests, in which a range counts twice and a set a little for each value."""
    return sum(map(_size_of_test, tests_in(condition)))


def _size_of_test(test: Test) -> float:
    if isinstance(test, OneOf):
        return 0.9 + len(test.values) / 10
    return 2 if isinstance(test, Between) else 1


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
                others = before + after
                total = sum(other.weight for other in others)
                # As if the member never held, and as if it always did.
                for still in (needed, needed - member.weight):
                    if 0 < still <= total:
                        yield others[0].condition if len(others) == 1 else AtLeast(still, others)
                for smaller in trimmed(member.condition):
                    yield AtLeast(needed, (*before, replace(member, condition=smaller), *after))
        case Between():
            yield from condition.sides
        case OneOf(name, values, negated) if len(values) > 1:
            for index in range(len(values)):
                yield OneOf(name, values[:index] + values[index + 1 :], negated).shortest
