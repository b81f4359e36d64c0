"""The operators and functions of formulas, on numbers and arrays of them. NaN is missing."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from rulebridge.model.formulas import Function, Operator

#: The days from 1887 to 2106, which are looked up in a table.
_USUAL = range(-30_000, 50_000)


def logistic(argument: Any) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-np.asarray(argument, float)))


def _divided(dividend: Any, divisor: Any) -> Any:
    if isinstance(divisor, float):
        return dividend / divisor if divisor else dividend * np.nan
    return np.divide(
        dividend, divisor if divisor.all() else np.where(divisor == 0, np.nan, divisor)
    )


def _rounded(value: Any) -> Any:
    """Adding 0.5 first would round 0.49999999999999994 up."""
    size = np.abs(value)
    whole = np.floor(size)
    return np.copysign(whole + (size - whole >= 0.5), value)


def _years(start: Any, end: Any) -> Any:
    return np.floor((_calendar_number(end) - _calendar_number(start)) / 10_000)


def _calendar_number(days: Any) -> Any:
    """A date as the number 20240131."""
    if (
        np.size(days) < 1000
        or np.fmin.reduce(days) < _USUAL[0]
        or np.fmax.reduce(days) > _USUAL[-1]
    ):
        return _worked_out(days)
    # `fmax` passes over NaN, which so gets position 0.
    return _usual_calendar().take(np.fmax(days - (_USUAL[0] - 1), 0).astype(np.intp))


@cache
def _usual_calendar() -> Any:
    return np.append(np.nan, _worked_out(np.arange(_USUAL.start, _USUAL.stop)))


def _worked_out(days: Any) -> Any:
    is_missing = np.isnan(days)
    day = np.where(is_missing, 0, days).astype(np.int64).astype("M8[D]")
    month = day.astype("M8[M]")
    years, months = np.divmod(month.astype(np.int64), 12)
    numbers = (years + 1970) * 10_000 + (months + 1) * 100 + (day - month).astype(np.int64) + 1
    return np.where(is_missing, np.nan, numbers)


#: Those of two arguments take further ones from left to right.
OPERATIONS: Mapping[Operator | Function, Callable[..., Any]] = {
    Operator.ADD: np.add,
    Operator.SUBTRACT: np.subtract,
    Operator.MULTIPLY: np.multiply,
    Operator.DIVIDE: _divided,
    Function.ABS: np.abs,
    Function.MIN: np.minimum,
    Function.MAX: np.maximum,
    Function.FLOOR: np.floor,
    Function.ROUND: _rounded,
    Function.DAYS: lambda start, end: end - start,
    Function.YEARS: _years,
    Function.IF_MISSING: lambda value, other: np.where(np.isnan(value), other, value),
}
