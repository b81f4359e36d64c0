"""The values of one attribute for which a condition holds, with `and`, `or` and `not`.

The values must be of one domain, and order tests compare them by size. An order test on levels
must therefore be in normal form, where it is a set. Between any two values there is taken to be a
third, so a set of whole days may be empty and not be known as such.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rulebridge.model.attributes import Value
from rulebridge.model.conditions import And, Between, Compare, Condition, Missing, OneOf, Op, Or

#: A test in its simplest form, in which a `Compare` is an order test.
SimpleTest = Compare | OneOf | Missing


def passes(test: SimpleTest, value: Value | None) -> bool:
    """Whether a test is true of one value. None is the missing value."""
    if isinstance(test, Missing):
        return (value is None) != test.negated
    if value is None:
        return False
    if isinstance(test, OneOf):
        return (value in test.values) != test.negated
    return test.op.holds(value, test.value)


class Cut(NamedTuple):
    """A place in the order of values: just below a value, or just above it."""

    value: Any
    is_above: bool


#: Whether an order test cuts above its value.
_IS_ABOVE = {Op.LT: False, Op.LE: True, Op.GT: True, Op.GE: False}
#: The values between two cuts. None leaves that end unbounded.
Range = tuple[Cut | None, Cut | None]


@dataclass(frozen=True, slots=True, eq=False)
class ValueSet:
    """Some ranges, with single values added to them or taken out, and perhaps the missing value."""

    #: Whether the values below the first cut are in the set. Without cuts, those are all values.
    starts_inside: bool
    #: In rising order. At each one, a range begins or ends.
    cuts: Sequence[Cut] = ()
    #: The values for which the ranges give the wrong answer, in the order of their first mention.
    exceptions: Collection[Value] = ()
    has_missing: bool = False

    @staticmethod
    def of(condition: Condition) -> ValueSet:
        """The values for which a condition is true. It may join tests with `and` and `or`."""
        match condition:
            case Compare(_, op, value) if op in _IS_ABOVE:
                return ValueSet(op.is_upper_bound, (Cut(value, _IS_ABOVE[op]),))
            case Compare(_, op, value):
                return ValueSet(op is Op.NE, (), (value,))
            case OneOf(_, values, negated):
                return ValueSet(negated, (), dict.fromkeys(values))
            case Missing(_, negated):
                return ValueSet(negated, has_missing=not negated)
            case Between():
                return ValueSet.of(And(condition.sides))
            case And(parts):
                return _intersection(map(ValueSet.of, parts))
            case Or(parts):
                return ~_intersection(~ValueSet.of(part) for part in parts)
        raise AssertionError(f"not in normal form: {condition}")

    def __invert__(self) -> ValueSet:
        return ValueSet(not self.starts_inside, self.cuts, self.exceptions, not self.has_missing)

    def __and__(self, other: ValueSet) -> ValueSet:
        return _intersection((self, other))

    def __or__(self, other: ValueSet) -> ValueSet:
        return ~(~self & ~other)

    def __le__(self, other: ValueSet) -> bool:
        return self.isdisjoint(~other)

    def isdisjoint(self, other: ValueSet) -> bool:
        if self.exceptions or other.exceptions:
            return (self & other).is_empty
        # Plain ranges are compared without building a set, since a tree has very many of them.
        if (self.has_missing and other.has_missing) or (self.starts_inside and other.starts_inside):
            return False
        for cut in (*self.cuts, *other.cuts):
            if self._is_inside_above(cut) and other._is_inside_above(cut):
                return False
        return True

    def __contains__(self, value: Value | None) -> bool:
        if value is None:
            return self.has_missing
        return self._is_in_a_range(value) != (value in self.exceptions)

    def _is_in_a_range(self, value: Value) -> bool:
        return self._is_inside_above((value, False))

    def _is_inside_above(self, cut: tuple[Any, bool]) -> bool:
        return self.starts_inside == (bisect_right(self.cuts, cut) % 2 == 0)

    @property
    def is_empty(self) -> bool:
        if self.has_missing or self.starts_inside:
            return False
        return not self.ranges() if self.cuts else not self.exceptions

    def ranges(self) -> list[Range]:
        """The set without the missing value, as ranges that do not touch, in rising order."""
        around = {Cut(value, is_above) for value in self.exceptions for is_above in (False, True)}
        ends: list[Cut | None] = [None] if self.starts_inside else []
        ends += sorted(around.symmetric_difference(self.cuts))
        if len(ends) % 2:
            ends.append(None)
        return list(zip(ends[::2], ends[1::2], strict=True))

    def bounds(self, attribute: str) -> list[Compare]:
        """The order tests that make up the set, which must be a single range."""
        ((low, high),) = self.ranges()
        tests = []
        if low:
            tests.append(Compare(attribute, Op.GT if low.is_above else Op.GE, low.value))
        if high:
            tests.append(Compare(attribute, Op.LE if high.is_above else Op.LT, high.value))
        return tests

    def listing(self, attribute: str) -> OneOf:
        """The `in` or `not in` test for the set, which must come from such tests alone."""
        assert not self.cuts
        return OneOf(attribute, tuple(self.exceptions), negated=self.starts_inside)


def _intersection(sets: Iterable[ValueSet]) -> ValueSet:
    """Count how many sets lack each value, which takes one pass however many sets there are."""
    lacking_at_start, has_missing = 0, True
    # How the count changes at each cut, and how it differs at each exception.
    at_cuts: dict[Cut, int] = {}
    at_values: dict[Value, int] = {}
    for each in sets:
        has_missing = has_missing and each.has_missing
        lacking_at_start += not each.starts_inside
        change = 1 if each.starts_inside else -1
        for cut in each.cuts:
            at_cuts[cut] = at_cuts.get(cut, 0) + change
            change = -change
        for value in each.exceptions:
            at_values[value] = at_values.get(value, 0) + (1 if each._is_in_a_range(value) else -1)

    all_cuts = sorted(at_cuts)
    lacking = [lacking_at_start]
    cuts = []
    for cut in all_cuts:
        lacking.append(lacking[-1] + at_cuts[cut])
        if (lacking[-1] == 0) != (lacking[-2] == 0):
            cuts.append(cut)

    exceptions: dict[Value, None] = {}
    for value, difference in at_values.items():
        by_ranges = lacking[bisect_right(all_cuts, (value, False))]
        if (by_ranges == 0) != (by_ranges + difference == 0):
            exceptions[value] = None
    return ValueSet(lacking_at_start == 0, cuts, exceptions, has_missing)
