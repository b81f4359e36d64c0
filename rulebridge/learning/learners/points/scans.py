"""The hot loops of the search: histograms of the residuals, and the best split of each column."""

import numpy as np

from rulebridge.learning.learners.points.grid import Codes, Mask, Singles
from rulebridge.learning.learners.points.selection import Integers
from rulebridge.learning.training.compiled import helper, kernel
from rulebridge.tables.columns import Floats

#: The sums in each bin of a histogram: the gradient, the curvature and the rows.
SLOPE, CURVE, ROWS = 0, 1, 2
#: In the place of a split, for the missing values against the others.
BY_MISSING = -1


@kernel
def histograms(
    codes_by_row: Codes, starts: Integers, parents: Singles, pulls: Floats, rows: Floats
) -> Floats:
    """For each parent (down), the sums in each bin of each column.

    A parent has a term's values, times the roots of the rows' weights. So have the residuals in
    `pulls`.
    """
    sums = np.zeros((len(parents), starts[-1], 3))
    inside = np.empty(len(pulls), np.int64)
    for parent in range(len(parents)):
        values, own, count = parents[parent], sums[parent], 0
        for row in range(len(pulls)):
            inside[count] = row
            count += values[row] != 0
        for index in range(count):
            row = inside[index]
            value = np.float64(values[row])
            slope, curve, size = value * pulls[row], value * value, rows[row]
            for column in range(codes_by_row.shape[1]):
                place = np.uint64(starts[column] + codes_by_row[row, column])
                own[place, SLOPE] += slope
                own[place, CURVE] += curve
                own[place, ROWS] += size
    return sums


@kernel
def best_splits(
    sums: Floats, starts: Integers, is_ordered: Mask, walls: Mask, ridge: float, least_rows: float
) -> tuple[Floats, Integers, Codes]:
    """For each histogram (down) and column (across), the best split's gain and place.

    The third result has each column's bins in the order in which they are split: categories go by
    their mean residual. A place is the last of those below the split. `walls` mark the bins after
    which a cut is made already, so that a new one is judged between those.
    """
    shape = (len(sums), len(is_ordered))
    gains, places = np.zeros(shape), np.zeros(shape, np.int64)
    orders = np.zeros((len(sums), starts[-1]), np.uint8)
    means = np.empty(256)
    for parent in range(len(sums)):
        for column in range(len(is_ordered)):
            start, end = starts[column], starts[column + 1]
            own, order = sums[parent, start:end], orders[parent, start : end - 1]
            _arrange(own, order, means, is_ordered[column], ridge)
            gain, place = _best_split(own, order, walls[start:end], ridge, least_rows)
            gains[parent, column], places[parent, column] = gain, place
    return gains, places, orders


@helper
def _arrange(sums: Floats, order: Codes, means: Floats, is_ordered: bool, ridge: float) -> None:
    """An insertion sort, since most columns have few values."""
    for new in range(len(order)):
        means[new] = sums[new, SLOPE] / (sums[new, CURVE] + ridge)
        place = new
        while not is_ordered and place > 0 and means[order[place - 1]] > means[new]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = new


@helper
def _best_split(
    sums: Floats, order: Codes, walls: Mask, ridge: float, least_rows: float
) -> tuple[float, int]:
    size = len(order)
    all_slope = all_curve = all_rows = 0.0
    for index in range(size):
        all_slope += sums[index, SLOPE]
        all_curve += sums[index, CURVE]
        all_rows += sums[index, ROWS]
    best, place = 0.0, BY_MISSING
    if min(sums[size, ROWS], all_rows) >= least_rows:
        best = _gain(all_slope, all_curve, sums[size, SLOPE], sums[size, CURVE], ridge)

    first, rows = 0, 0.0
    while first < size:
        last = first
        slope, curve = sums[order[first], SLOPE], sums[order[first], CURVE]
        while last < size - 1 and not walls[last]:
            last += 1
            slope += sums[order[last], SLOPE]
            curve += sums[order[last], CURVE]
        low_slope = low_curve = 0.0
        for index in range(first, last + 1):
            low_slope += sums[order[index], SLOPE]
            low_curve += sums[order[index], CURVE]
            rows += sums[order[index], ROWS]
            if index < last and min(rows, all_rows - rows) >= least_rows:
                gain = _gain(low_slope, low_curve, slope - low_slope, curve - low_curve, ridge)
                if gain > best:
                    best, place = gain, index
        first = last + 1
    return best, place


@helper
def _gain(
    slope: float, curve: float, other_slope: float, other_curve: float, ridge: float
) -> float:
    """The nats that two groups of rows gain by coefficients that differ."""
    whole = curve + other_curve + 1e-12
    apart = (slope * other_curve - other_slope * curve) / whole
    return apart**2 / (curve * other_curve / whole + ridge) / 2
