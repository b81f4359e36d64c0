"""The normal form of a rule under `policy closest`: how far a row is from it.

After Zhang and Michalski (1995). The evaluator and every exporter add the same terms in the same
order, on doubles, so that they agree to the last bit.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import cast

from rulebridge.model.attributes import Attribute, Domain, Kind
from rulebridge.model.conditions import (
    And,
    Between,
    Compare,
    Condition,
    Like,
    Missing,
    OneOf,
    Or,
    all_of,
    tests_in,
    values_in,
)
from rulebridge.model.normal import Normal, normalise

#: Past this size, differences could overflow, so a number only matches or does not.
_LARGEST = 1e150

Interval = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Gap:
    """`weight` * min(gap to the nearest interval, `widest`) / `widest`. An open end is infinite."""

    attribute: str
    intervals: tuple[Interval, ...]
    widest: float
    weight: int


@dataclass(frozen=True, slots=True)
class Term:
    """One member's weighted distance: that of the first case that holds, else its whole weight."""

    cases: tuple[tuple[Normal, float | Gap], ...]
    weight: int


@dataclass(frozen=True, slots=True)
class Similarity:
    """The distance D is the sum of `terms`, or `total` if `required` fails.

    The similarity is s = 1 - D / total. For a threshold t = p / q, the margin is `reach` - q * D.
    Over `reach` it is the relative similarity (s - t) / (1 - t) of a covered row, and over `floor`
    the (s - t) / t of any other. In this form whole distances take one rounding, so boundaries and
    ties are exact.
    """

    required: Normal | None
    terms: tuple[Term, ...]
    threshold: Fraction

    @property
    def total(self) -> int:
        return sum(term.weight for term in self.terms) or 1

    @property
    def reach(self) -> int:
        return (self.threshold.denominator - self.threshold.numerator) * self.total

    @property
    def floor(self) -> int:
        return self.threshold.numerator * self.total


def similarity(condition: Condition | Like, attributes: Mapping[str, Attribute]) -> Similarity:
    """A plain condition is required as a whole."""
    if not isinstance(condition, Like):
        return Similarity(normalise(condition, attributes), (), Fraction(1))
    required: list[Condition] = []
    terms: list[Term] = []
    for trait in condition.traits:
        attribute = attributes[trait.attribute]
        term = _term(trait.condition, attribute, attribute.domain, trait.weight or 1)
        if term is not None and trait.weight is None:
            required.append(trait.condition)
        elif term is not None:
            terms.append(term)
    joined = normalise(all_of(required), attributes) if required else None
    return Similarity(joined, tuple(terms), condition.threshold)


# Exemplars repeat their members. The domain is in the key because `true` equals 1.
@lru_cache(maxsize=1 << 14)
def _term(condition: Condition, attribute: Attribute, domain: Domain, weight: int) -> Term | None:
    """None for a condition that allows every value: it counts nowhere."""
    normal = normalise(condition, {attribute.name: attribute})
    crisp = Term(((normal, 0),), weight)
    if any(isinstance(test, Missing) for test in tests_in(normal)):
        return crisp
    if attribute.range is not None:
        return _linear(normal, attribute, weight, crisp)
    if not attribute.values:
        return crisp
    numeric = domain is Domain.NUMBER
    levels = [float(cast(float, v)) if numeric else v for v in attribute.values]
    allowed = [rank for rank, level in enumerate(levels) if _holds(normal, level)]
    if len(allowed) == len(levels):
        return None
    if attribute.kind is not Kind.ORDERED or not allowed:
        return crisp
    gaps = [min(abs(rank - other) for other in allowed) for rank in range(len(levels))]

    def at(gap: int) -> Normal:
        values = tuple(v for v, own in zip(attribute.values, gaps, strict=True) if own == gap)
        return normalise(OneOf(attribute.name, values), {attribute.name: attribute})

    return Term(tuple((at(gap), weight * gap / max(gaps)) for gap in range(max(gaps))), weight)


def _linear(normal: Normal, attribute: Attribute, weight: int, crisp: Term) -> Term | None:
    assert attribute.range is not None
    low, high = map(float, attribute.range)
    ends = sorted({float(cast(float, end)) for test in tests_in(normal) for end in values_in(test)})
    if max(map(abs, (low, high, *ends))) > _LARGEST:
        return crisp
    # The condition cannot change between two of the numbers that it names.
    pieces = [(end, end, end) for end in ends]
    pieces += [(a, b, math.nextafter(a, b)) for a, b in pairwise([-math.inf, *ends, math.inf])]
    if all(_holds(normal, x) for x in (low, high, *(x for *_, x in pieces if low <= x <= high))):
        return None
    intervals: list[Interval] = []
    for start, end, _ in sorted(piece for piece in pieces if _holds(normal, piece[2])):
        joins = intervals and intervals[-1][1] >= start
        intervals.append((intervals.pop()[0] if joins else start, end))
    if not intervals:
        return crisp
    middles = ((first[1] + second[0]) / 2 for first, second in pairwise(intervals))
    widest = max(
        min(max(start - x, x - end, 0) for start, end in intervals)
        for x in (low, high, *(x for x in middles if low <= x <= high))
    )
    gap = Gap(attribute.name, tuple(intervals), widest, weight)
    return Term(((Missing(attribute.name, negated=True), gap),), weight) if widest else crisp


def _holds(normal: Normal, value: object) -> bool:
    """Whether a condition on one attribute allows a value that is present."""
    match normal:
        case And(parts):
            return all(_holds(part, value) for part in parts)
        case Or(parts):
            return any(_holds(part, value) for part in parts)
        case Between():
            return _holds(And(normal.sides), value)
        case OneOf(_, values, negated):
            return (value in values) != negated
        case Compare(_, op, bound):
            return op.holds(value, bound)
    raise AssertionError(f"not a test of one value: {normal}")
