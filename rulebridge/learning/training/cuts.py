"""Where a number column is worth cutting."""

import heapq
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.compiled import bare_kernel, helper
from rulebridge.tables.columns import Floats

#: A column with no more cuts than this offers them all.
_FEW_CUTS = 32
_MAX_CUTS = 1000


class SortedColumn:
    """A column's present values in order, with their classes and weights.

    A cut is the position of the last row below it.
    """

    def __init__(self, values: Floats, labels: NDArray[np.intp], weights: Floats) -> None:
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        self.values, self._labels, self._weights = values[order], labels[order], weights[order]
        self.all_cuts = np.flatnonzero(self.values[:-1] != self.values[1:])

    def quantile_cuts(self, parts: int) -> NDArray[Any]:
        cuts, below = self.all_cuts, np.cumsum(self._weights)
        if len(cuts) < parts:
            return cuts
        steps = below[-1] * np.arange(1, parts) / parts
        return np.unique(cuts[np.searchsorted(below[cuts], steps).clip(max=len(cuts) - 1)])

    def entropy_cuts(self, at_least: int = 0, at_most: int = _MAX_CUTS) -> NDArray[Any]:
        """The cuts of Fayyad and Irani (1993): split by class entropy while MDL approves.

        The `at_least` best are made whether it approves or not.
        """
        cuts: list[int] = []
        # The best cut of each part, by falling gain. `parts` are those not yet looked at.
        waiting: list[tuple[float, int, bool, int, int]] = []
        parts, classes = [(0, len(self.values))], int(self._labels.max(initial=0)) + 1
        scratch = np.empty((4, classes))
        while len(cuts) < at_most:
            for start, end in parts:
                rows = slice(start, end)
                cut, gain, approved = _best_cut(
                    self.values[rows], self._labels[rows], self._weights[rows], scratch
                )
                if cut >= 0:
                    heapq.heappush(waiting, (-round(gain, 6), start + cut, approved, start, end))
            if not waiting:
                break
            _, cut, approved, start, end = heapq.heappop(waiting)
            parts = []
            if approved or len(cuts) < at_least:
                cuts.append(cut)
                parts = [(start, cut + 1), (cut + 1, end)]
        return np.array(sorted(cuts), np.intp)


def candidate_cuts(
    values: Floats, labels: NDArray[np.intp], weights: Floats, *, wide: bool
) -> tuple[Floats, bool]:
    """Values to test with `<=`, and whether those are all the cuts that there are.

    Of many, quantiles are taken, and the cuts that best separate the classes: quantiles alone would
    miss a rare class at the edge of the range. A `wide` table gets fewer of both.
    """
    column = SortedColumn(values, labels, weights)
    if len(column.all_cuts) <= _FEW_CUTS:
        return column.values[column.all_cuts], True
    parts, best = (4, 1) if wide else (16, 4)
    cuts = np.union1d(column.quantile_cuts(parts), column.entropy_cuts(at_least=best))
    return column.values[cuts], len(cuts) == len(column.all_cuts)


@helper
def _x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 1e-9 else 0.0


@bare_kernel
def _best_cut(
    values: Floats, labels: NDArray[np.intp], weights: Floats, scratch: Floats
) -> tuple[int, float, bool]:
    """The cut that saves most bits (-1 if none does), those bits, and whether MDL approves."""
    # For each side of the cut: each class's weight, and x log x of that.
    weight, terms, classes = scratch[:2], scratch[2:], scratch.shape[1]
    for label in range(classes):
        weight[0, label] = weight[1, label] = terms[0, label] = 0.0
    below = above = below_terms = above_terms = 0.0
    for row in range(len(values)):
        weight[1, labels[row]] += weights[row]
        above += weights[row]
    for label in range(classes):
        terms[1, label] = _x_log_x(weight[1, label])
        above_terms += terms[1, label]
    total, whole = above, _x_log_x(above) - above_terms
    best, best_gain, bits_below, bits_above, rows_below = -1, 0.0, 0.0, 0.0, 0.0
    for row in range(len(values) - 1):
        label, tied = labels[row], values[row + 1] == values[row]
        below, above = below + weights[row], above - weights[row]
        weight[0, label] += weights[row]
        weight[1, label] -= weights[row]
        if tied and labels[row + 1] == label:
            continue
        below_terms, above_terms = below_terms - terms[0, label], above_terms - terms[1, label]
        terms[0, label], terms[1, label] = _x_log_x(weight[0, label]), _x_log_x(weight[1, label])
        below_terms, above_terms = below_terms + terms[0, label], above_terms + terms[1, label]
        if not tied:
            left, right = _x_log_x(below) - below_terms, _x_log_x(above) - above_terms
            # The margin keeps rounding, and so the order of the rows, from settling a tie.
            if whole - left - right > best_gain + 1e-6:
                best, best_gain = row, whole - left - right
                bits_below, bits_above, rows_below = left, right, below

    # `terms` now marks the classes that each side has.
    kinds = kinds_below = kinds_above = 0.0
    for label in range(classes):
        terms[0, label] = terms[1, label] = 0.0
    for row in range(len(values)):
        terms[int(row > best), labels[row]] = 1.0
    for label in range(classes):
        kinds += terms[0, label] + terms[1, label] > 0
        kinds_below, kinds_above = kinds_below + terms[0, label], kinds_above + terms[1, label]
    cost = math.log2(total - 1) + kinds * math.log2(3) + math.log2(1 - 2 * 3.0**-kinds)
    cost -= kinds * whole / total
    cost += kinds_below * bits_below / rows_below + kinds_above * bits_above / (total - rows_below)
    return best, best_gain, best_gain > cost
