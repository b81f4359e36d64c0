"""The roundest threshold in a gap: experts read `2500` more gladly than `2487.35`."""

import math
from collections.abc import Iterable
from datetime import date
from decimal import ROUND_HALF_DOWN, Context, Decimal, localcontext
from functools import lru_cache
from itertools import groupby

from rulebridge.model import Attribute, Between, Compare, Kind, Op, Test, Value
from rulebridge.tables.columns import EPOCH


def below(attribute: Attribute, low: float, high: float) -> Compare:
    """A test on a number or date that holds for `low` and fails for `high`."""
    if attribute.kind is Kind.DATE:
        return Compare(attribute.name, Op.LT, _roundest_day(_as_date(low), _as_date(high)))
    point = roundest(low, high)
    return Compare(attribute.name, Op.LT if point == high else Op.LE, as_value(attribute, point))


def with_ranges(tests: Iterable[Test]) -> list[Test]:
    """Join a lower and an upper bound on one attribute, which stand side by side."""
    joined: list[Test] = []
    for _, group in groupby(tests, key=lambda test: test.attribute):
        own = list(group)
        lower = [test for test in own if isinstance(test, Compare) and test.op.is_lower_bound]
        upper = [test for test in own if isinstance(test, Compare) and test.op.is_upper_bound]
        joined += [Between.of(lower[0], upper[0])] if len(own) == 2 and lower and upper else own
    return joined


def as_value(attribute: Attribute, point: float) -> Value:
    """A cell of a number or date column, as rules write it."""
    return _as_date(point) if attribute.kind is Kind.DATE else as_number(point)


def _as_date(days: float) -> date:
    return date.fromordinal(int(days) + EPOCH)


def as_number(point: float) -> float:
    """`30` rather than `30.0`."""
    return int(point) if point.is_integer() and abs(point) < 1e15 else point


@lru_cache(1024)
def roundest(low: float, high: float) -> float:
    """The roundest finite number from `low` to `high`; among several, the nearest to the middle."""
    if low <= 0 <= high:
        return 0.0
    if math.isinf(low) or math.isinf(high):
        return low if math.isfinite(low) else high
    with localcontext(Context(prec=40)):
        start, end = Decimal(repr(low)), Decimal(repr(high))
        largest = max(abs(start), abs(end)).adjusted()
        for exponent in range(largest, largest - 18, -1):
            for step in (Decimal(5).scaleb(exponent), Decimal(1).scaleb(exponent)):
                number = float(((start + end) / 2 / step).to_integral_value(ROUND_HALF_DOWN) * step)
                if low <= number <= high:
                    return number
    return low


def _roundest_day(low: date, high: date) -> date:
    """New Year's Day or the first of a month after `low` and up to `high`, or a day midway."""
    middle = high - (high - low) // 2
    starts = (near.replace(month=1, day=1) for near in (middle, high))
    firsts = (near.replace(day=1) for near in (middle, high))
    return next((day for day in (*starts, *firsts) if day > low), middle)
