"""What one cut of a column tells about the target, for many columns at once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.compiled import helper, kernel
from rulebridge.learning.training.dataset import Dataset
from rulebridge.tables.columns import Floats

#: The bin of each column (down) in each row (across).
Bins = NDArray[np.uint8]
Rows = NDArray[np.intp]

#: The number of bins for values. Missing ones have a further bin, which has this number.
BINS = 32
#: The rarest classes beyond this many count as one.
_MOST_CLASSES = 32


@dataclass(frozen=True)
class Truth:
    """The target of each row: a class, or else an amount."""

    labels: NDArray[np.intp]
    #: What each row weighs as evidence.
    weights: Floats
    amounts: Floats | None = None

    @classmethod
    def of(cls, data: Dataset, positive: int | None) -> Self:
        """The classes are numbered from the commonest on."""
        if data.amounts is not None:
            return cls(np.zeros(len(data), np.intp), data.costs, data.amounts)
        labels = data.labels if positive is None else (data.labels == positive).astype(np.intp)
        order = np.argsort(-np.bincount(labels, data.costs), kind="stable")
        return cls(np.minimum(np.argsort(order), _MOST_CLASSES - 1)[labels], data.costs)

    def leaning(self) -> Floats:
        """A number for each row, with a mean of 0: its amount, or having the commonest class."""
        numbers = self.labels == 0 if self.amounts is None else self.amounts
        return np.asarray(numbers - np.average(numbers, weights=self.weights))


def binned(columns: Iterable[Floats]) -> Bins:
    """Each column in bins that hold about equally many rows."""
    return np.array([_bins_of(column, np.sort(column)) for column in columns], np.uint8, ndmin=2)


def best_splits(bins: Bins, rows: Rows, truth: Truth) -> tuple[Floats, NDArray[np.int64]]:
    """For each column, the nats that its best cut gains on these rows, and that cut.

    A cut `c` has the bins up to `c` below it. As `~c`, it has the missing values there too.
    """
    weights = truth.weights[rows]
    if truth.amounts is None:
        present, channels = np.unique(truth.labels[rows], return_inverse=True)
        gains, cuts = _best_splits(bins, rows, channels, weights, np.zeros(0), len(present))
    else:
        errors = truth.amounts[rows] - np.average(truth.amounts[rows], weights=weights)
        spread = math.sqrt(np.average(errors**2, weights=weights))
        scores = weights * errors / (spread or 1)
        gains, cuts = _best_splits(bins, rows, truth.labels[rows], weights, scores, 2)
    # Rounding keeps the order of the rows from settling a tie.
    return gains.round(6), cuts


@kernel
def _bins_of(column: Floats, ordered: Floats) -> Bins:
    present = len(ordered)
    while present and np.isnan(ordered[present - 1]):
        present -= 1
    tops = np.empty(BINS)
    for place in range(BINS):
        tops[place] = ordered[max(0, (place + 1) * present // BINS - 1)]
    bins = np.empty(len(column), np.uint8)
    for row in range(len(column)):
        below = 0
        for place in range(BINS):
            below += tops[place] < column[row]
        bins[row] = BINS if np.isnan(column[row]) else below
    return bins


@helper
def _fit(totals: Floats, of_amounts: bool) -> float:
    """The log likelihood of some rows under one answer, but for a constant.

    `totals` are the weight of each class, or else the weight and the sum of the standard scores.
    """
    if of_amounts:
        return float(totals[1] ** 2 / (2 * totals[0] + 2))
    fit = weight = 0.0
    for total in totals:
        if total > 1e-9:
            fit += total * math.log(total)
            weight += total
    return fit - weight * math.log(weight) if weight else 0.0


@kernel
def _best_splits(
    bins: Bins, rows: Rows, channels: Rows, weights: Floats, scores: Floats, width: int
) -> tuple[Floats, NDArray[np.int64]]:
    """`scores` is empty for classes."""
    gains, cuts = np.zeros(len(bins)), np.zeros(len(bins), np.int64)
    totals, sizes = np.empty((BINS + 1, width)), np.empty(BINS + 1, np.int64)
    whole, below, above = np.zeros(width), np.empty(width), np.empty(width)
    of_amounts = len(scores) > 0
    for index in range(len(rows)):
        whole[channels[index]] += weights[index]
    unsplit = _fit(whole, of_amounts)
    for column in range(len(bins)):
        totals[:], sizes[:] = 0.0, 0
        for index in range(len(rows)):
            place = bins[column, rows[index]]
            totals[place, channels[index]] += weights[index]
            sizes[place] += 1
        for index in range(len(scores)):
            totals[bins[column, rows[index]], 1] += scores[index]
        for with_missing in range(2 if sizes[BINS] else 1):
            for channel in range(width):
                below[channel] = with_missing * totals[BINS, channel]
            for place in range(BINS):
                if sizes[place]:
                    for channel in range(width):
                        below[channel] += totals[place, channel]
                        above[channel] = whole[channel] - below[channel]
                    gain = _fit(below, of_amounts) + _fit(above, of_amounts) - unsplit
                    if gain > gains[column] + 1e-6:
                        gains[column], cuts[column] = gain, ~place if with_missing else place
    return gains, cuts
