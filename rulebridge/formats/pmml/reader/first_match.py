"""Conditions of which only the first that holds counts, as conditions that exclude each other."""

import math
from collections.abc import Iterator, Sequence

from rulebridge.formats.pmml.bins import Unclaimed
from rulebridge.formats.reading.absorption import settled
from rulebridge.model import Condition, Missing, OneOf
from rulebridge.model.tidy import NEVER, both, complement, either, tidy
from rulebridge.model.value_set import Range, ValueSet


def guarded(conditions: Sequence[Condition]) -> Iterator[Condition]:
    """Each condition, with a guard against each earlier one that it may overlap."""
    for position, condition in enumerate(conditions):
        rivals = (
            own for own in conditions[:position] if settled(tidy(both([condition, own]))) != NEVER
        )
        guards = list(map(complement, rivals))
        yield settled(tidy(both([condition, *guards]))) if guards else condition


def first_bins(name: str, type: str, conditions: Sequence[Condition]) -> Iterator[Condition]:
    """Each condition on one field, as a test for just the values that earlier ones leave."""
    unclaimed = Unclaimed()
    for condition in conditions:
        values = ValueSet.of(condition)
        left = unclaimed.take(values)
        is_whole = left == (values.ranges(), values.has_missing)
        yield condition if is_whole else _condition_of(name, type, *left)


def _condition_of(name: str, type: str, ranges: list[Range], has_missing: bool) -> Condition:
    """The test for some values of a field."""
    if type == "integer":
        ranges = list(filter(_holds_a_whole_number, ranges))
    cuts = [cut for ends in ranges for cut in ends if cut]
    values = ValueSet(bool(ranges) and ranges[0][0] is None, cuts)
    listed = tuple(cut.value for cut in cuts[::2])
    if type == "boolean":
        present = either(OneOf(name, (own,)) for own in (True, False) if own in values)
    elif listed == tuple(cut.value for cut in cuts[1::2]):
        present = tidy(OneOf(name, listed, negated=values.starts_inside))
    else:
        present = either(_within(name, own) for own in ranges)
    return either([present, Missing(name) if has_missing else NEVER])


def _holds_a_whole_number(ends: Range) -> bool:
    low, high = ends
    if low is None or high is None:
        return True
    first = math.floor(low.value) + 1 if low.is_above else math.ceil(low.value)
    return (first, False) < high


def _within(name: str, ends: Range) -> Condition:
    low, high = ends
    if low and high and low.value == high.value:
        return OneOf(name, (low.value,))
    return both(ValueSet(low is None, [cut for cut in ends if cut]).bounds(name))
