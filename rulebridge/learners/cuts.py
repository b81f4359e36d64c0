"""Where a number column is worth cutting, and the roundest number that cuts it there."""

import math
from datetime import date
from decimal import ROUND_HALF_DOWN, Context, Decimal, localcontext

import numpy as np
from numpy.typing import NDArray

from rulebridge.learners.compiled import helper, kernel
from rulebridge.tables.columns import Floats

QUANTILES = 32
ENTROPY_CUTS = 6


def candidate_cuts(
    values: Floats, labels: NDArray[np.intp], weights: Floats
) -> tuple[Floats, bool]:
    """Values to test with `<=`, and whether those are all the cuts that there are.

    Of many, quantiles are taken, and the cuts that best separate the classes: quantiles alone would
    miss a rare class at the edge of the range.
    """
    order = np.argsort(values)[: np.count_nonzero(values == values)]
    ordered = values[order]
    ends = np.flatnonzero(ordered[:-1] != ordered[1:])
    complete = len(ends) <= QUANTILES + ENTROPY_CUTS
    if not complete:
        weights = weights[order]
        below = np.cumsum(weights)
        steps = below[-1] * np.arange(1, QUANTILES) / QUANTILES
        quantiles = ends[np.searchsorted(below[ends], steps).clip(max=len(ends) - 1)]
        ends = np.union1d(quantiles, _entropy_cuts(ordered, labels[order], weights))
    return ordered[ends], complete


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


def roundest_day(low: date, high: date) -> date:
    """New Year's Day or the first of a month after `low` and up to `high`, or a day midway."""
    middle = high - (high - low) // 2
    starts = (near.replace(month=1, day=1) for near in (middle, high))
    firsts = (near.replace(day=1) for near in (middle, high))
    return next((day for day in (*starts, *firsts) if day > low), middle)


@helper
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 1e-12 else 0.0


@kernel
def _entropy_cuts(ordered: Floats, labels: NDArray[np.intp], weights: Floats) -> NDArray[np.int64]:
    """Split sorted rows best first by class entropy. Returns the last row below each cut."""
    classes = 0
    for label in labels:
        classes = max(classes, label + 1)
    # Rows 0 and 1: each class's weight below and above the cut. Rows 2 and 3: x log x of those.
    sides = np.empty((4, classes))
    gains = np.empty(len(ordered))
    cuts = np.empty(ENTROPY_CUTS, np.int64)
    stale_from, stale_to, found = 0, len(ordered), 0
    while found < ENTROPY_CUTS:
        start = stale_from
        while start < stale_to:
            end = cuts[found - 1] + 1 if found and start == stale_from else stale_to
            below = above = terms = 0.0
            for label in range(classes):
                sides[0, label] = sides[1, label] = sides[2, label] = 0.0
            for row in range(start, end):
                sides[1, labels[row]] += weights[row]
                above += weights[row]
            for label in range(classes):
                sides[3, label] = _x_log_x(sides[1, label])
                terms += sides[3, label]
            whole = _x_log_x(above) - terms
            for row in range(start, end):
                label, gains[row] = labels[row], 0.0
                below, above = below + weights[row], above - weights[row]
                sides[0, label] += weights[row]
                sides[1, label] -= weights[row]
                if row + 1 < end and labels[row + 1] == label and ordered[row + 1] == ordered[row]:
                    continue
                terms -= sides[2, label] + sides[3, label]
                sides[2, label] = _x_log_x(sides[0, label])
                sides[3, label] = _x_log_x(sides[1, label])
                terms += sides[2, label] + sides[3, label]
                if row + 1 < end and ordered[row] != ordered[row + 1]:
                    gains[row] = whole - (_x_log_x(below) + _x_log_x(above) - terms)
            start = end
        # The margin keeps rounding, and so the order of the rows, from settling a tie.
        best, best_gain = -1, 0.0
        for row in range(len(ordered)):
            if gains[row] > best_gain + 1e-6:
                best, best_gain = row, gains[row]
        if best < 0:
            break
        stale_from, stale_to = 0, len(ordered)
        for cut in cuts[:found]:
            if cut < best:
                stale_from = max(stale_from, cut + 1)
            else:
                stale_to = min(stale_to, cut + 1)
        cuts[found] = best
        found += 1
    return cuts[:found]
