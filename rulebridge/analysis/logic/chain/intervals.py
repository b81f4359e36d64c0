"""Interval arithmetic: bounds on a formula, given bounds on the names in it.

Rounding to a double keeps the order of numbers. So the evaluator's own operations, applied to the
ends of the intervals, give bounds that hold to the last bit, even where a result overflows.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from rulebridge.model.formulas import (
    Call,
    Day,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Reference,
    scaled_rounding,
)
from rulebridge.runtime.arithmetic import OPERATIONS
from rulebridge.tables.columns import as_float


class Interval(NamedTuple):
    """The numbers from `low` to `high`, which may be none, and perhaps the missing value."""

    low: float
    high: float
    may_be_missing: bool = False

    @property
    def is_empty(self) -> bool:
        return self.low > self.high

    @property
    def has_zero(self) -> bool:
        return self.low <= 0 <= self.high

    @property
    def is_unbounded(self) -> bool:
        return self.low == -math.inf or self.high == math.inf


MISSING = Interval(math.inf, -math.inf, True)
_TINY = math.nextafter(0, 1)


def point(value: float) -> Interval:
    return Interval(value, value)


def hull(intervals: Iterable[Interval]) -> Interval:
    lows, highs, missing = zip(*intervals, strict=True)
    return Interval(min(lows), max(highs), any(missing))


def interval_of(formula: Formula, names: Mapping[str, Interval]) -> Interval:
    match formula:
        case Number(value) | Day(value):
            return point(as_float(value))
        case Reference(name):
            return names[name]
        case Negative(operand):
            low, high, may_be_missing = interval_of(operand, names)
            return Interval(-high, -low, may_be_missing)
        case Call(Function.ROUND, (_, _)):
            return interval_of(scaled_rounding(formula), names)
        case Call(function, (argument,)):
            return _of_one(function, interval_of(argument, names))
        case Operation(operation, operands) | Call(operation, operands):
            return reduce(
                partial(combined, operation), (interval_of(own, names) for own in operands)
            )
    return MISSING


def _of_one(function: Function, argument: Interval) -> Interval:
    if argument.is_empty:
        return MISSING
    ends = _applied(OPERATIONS[function], [argument.low, argument.high])
    if function is Function.ABS and argument.has_zero:
        ends.append(0)
    return Interval(min(ends), max(ends), argument.may_be_missing)


def combined(operation: Operator | Function, first: Interval, second: Interval) -> Interval:
    if operation is Function.IF_MISSING:
        present = first._replace(may_be_missing=False)
        return hull([present, second]) if first.may_be_missing else first
    if first.is_empty or second.is_empty:
        return MISSING
    if operation is Operator.DIVIDE and second.has_zero:
        sides = (Interval(second.low, -_TINY), Interval(_TINY, second.high))
        return hull([MISSING, *(combined(operation, first, side) for side in sides)])
    corners = _applied(
        OPERATIONS[operation],
        [first.low, first.low, first.high, first.high],
        [second.low, second.high, second.low, second.high],
    )
    ends = [corner for corner in corners if not math.isnan(corner)]
    may_be_missing = first.may_be_missing or second.may_be_missing or len(ends) < len(corners)
    if operation is Operator.MULTIPLY:
        for own, other in ((first, second), (second, first)):
            if own.has_zero and other.is_unbounded:
                # Zero times infinity is missing, and zero times any other number is zero.
                ends.append(0)
                may_be_missing = True
    if not ends:
        return Interval(-math.inf, math.inf, True)
    return Interval(min(ends), max(ends), may_be_missing)


def _applied(operation: Callable[..., Any], *operands: list[float]) -> list[float]:
    with np.errstate(all="ignore"):
        return list(operation(*(np.array(own, float) for own in operands)).tolist())
