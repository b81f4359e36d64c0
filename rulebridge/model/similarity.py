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
    Between,
    Condition,
    Like,
    Missing,
    OneOf,
    Op,
    all_of,
    tests_in,
    values_in,
)
from rulebridge.model.normal import Normal, canonical, normalise
from rulebridge.model.value_set import ValueSet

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
        if term is None:
            continue
        if trait.weight is None:
            required.append(trait.condition)
        else:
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
    levels, values = attribute.values, ValueSet.of(normal)
    allowed = [rank for rank, level in enumerate(levels) if canonical(level) in values]
    if len(allowed) == len(levels):
        return None
    if attribute.kind is not Kind.ORDERED or not allowed:
        return crisp
    gaps = [min(abs(rank - other) for other in allowed) for rank in range(len(levels))]

    def at(gap: int) -> Normal:
        own_levels = tuple(v for v, own in zip(levels, gaps, strict=True) if own == gap)
        return normalise(OneOf(attribute.name, own_levels), {attribute.name: attribute})

    return Term(tuple((at(gap), weight * gap / max(gaps)) for gap in range(max(gaps))), weight)


def _linear(normal: Normal, attribute: Attribute, weight: int, crisp: Term) -> Term | None:
    """The term for a number, whose distance grows with its gap to the values that are allowed."""
    assert attribute.range is not None
    low, high = map(float, attribute.range)
    named = (cast(float, value) for test in tests_in(normal) for value in values_in(test))
    if max(map(abs, (low, high, *named))) > _LARGEST:
        return crisp
    allowed = ValueSet.of(normal)
    declared = ValueSet.of(Between(attribute.name, low, Op.LE, Op.LE, high))
    if not _intervals(declared & ~allowed):
        return None
    intervals = _intervals(allowed)
    if not intervals:
        return crisp

    def gap_at(number: float) -> float:
        return min(max(start - number, number - end, 0) for start, end in intervals)

    # The gap is widest at an end of the declared range, or halfway between two intervals.
    middles = [(first[1] + second[0]) / 2 for first, second in pairwise(intervals)]
    widest = max(gap_at(number) for number in (low, high, *middles) if low <= number <= high)
    if not widest:
        return crisp
    gap = Gap(attribute.name, tuple(intervals), widest, weight)
    return Term(((Missing(attribute.name, negated=True), gap),), weight)


def _intervals(numbers: ValueSet) -> list[Interval]:
    """The ranges that hold a double, with their ends included. Those that then touch are joined."""
    intervals: list[Interval] = []
    for low, high in numbers.ranges():
        start = float(low.value) if low else -math.inf
        end = float(high.value) if high else math.inf
        is_open = low and high and low.is_above and not high.is_above
        if is_open and math.nextafter(start, end) == end:
            continue
        if intervals and intervals[-1][1] == start:
            start = intervals.pop()[0]
        intervals.append((start, end))
    return intervals
