"""A smooth additive model, for the rules to copy.

Steps that are fitted to the labels follow their noise. A curve for each column is far steadier, and
steps that are fitted to the curves keep most of that. The curves are fitted in turn (backfitting).
An ordered column's is a line plus a random walk, and each category has a value of its own. How much
those vary is not known, so each is averaged over several variances by their marginal likelihood.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rulebridge.learning.learners.points.grid import Codes, Grid, Mask, Term
from rulebridge.learning.learners.points.losses import Loss
from rulebridge.learning.learners.points.selection import Integers
from rulebridge.learning.training.compiled import helper, kernel
from rulebridge.tables.columns import Floats

#: The variances that are tried: of a walk over one standard deviation of a column, of the slope of
#: its line, and of the value of a category.
_WALKS = (0.001, 0.01, 0.05, 0.3)
_LINES = (0.001, 0.01, 0.05, 0.3)
_CATEGORIES = (0.003, 0.02, 0.1, 0.5, 2.0)
_MISSING_VARIANCE = 0.5
#: How far apart the two sides of a condition on several columns lie. It was chosen for its effect.
_JOINT_GAP = 3.0

_NORMAL_SHARES = np.linspace(0, 1, 1001)[1:-1]
_NORMAL_SCORES = np.array([NormalDist().inv_cdf(share) for share in _NORMAL_SHARES])


class _Curves(NamedTuple):
    """All bins stand in one array, as in a histogram."""

    codes: Codes
    starts: Integers
    is_ordered: Mask
    #: Where each ordered bin lies on a scale with a standard deviation of about 1.
    places: Floats
    values: Floats


class Teacher:
    def __init__(self, grid: Grid, loss: Loss) -> None:
        self._grid, self._loss = grid, loss
        self._places = places = _places(grid)
        self._curves = _Curves(
            grid.codes, grid.starts, grid.is_ordered, places, np.zeros(len(places))
        )
        self._joint: set[Term] = set()
        self.scores = loss.offsets + loss.best_constant(loss.offsets)

    def adopt(self, terms: list[Term]) -> None:
        """Give a curve of its own to each term that joins several columns."""
        new = [term for term in terms if len(term.columns) > 1 and term not in self._joint]
        if not new:
            return
        self._joint.update(new)
        codes, places = zip(*map(self._as_column, new), strict=True)
        old, sizes = self._curves, [len(own) for own in places]
        self._curves = _Curves(
            np.vstack([old.codes, *codes], dtype=np.uint8),
            np.append(old.starts, old.starts[-1] + np.cumsum(sizes)),
            np.append(old.is_ordered, np.ones(len(new), bool)),
            np.concatenate([old.places, *places]),
            np.append(old.values, np.zeros(sum(sizes))),
        )

    def _as_column(self, term: Term) -> tuple[Codes | Mask, Floats]:
        """Its bins, and their places. A linear term's column is missing outside its condition."""
        grid, rows = self._grid, self._grid.rows(term.literals)
        if term.linear is None:
            return rows, np.array([0.0, _JOINT_GAP, 0.0])
        start, end = grid.starts[term.linear : term.linear + 2]
        outside = np.uint8(end - start - 1)
        return np.where(rows, grid.codes[term.linear], outside), self._places[start:end]

    def fit(self, sweeps: int) -> None:
        values = self._curves.values
        for _ in range(sweeps):
            slopes, curves = self._loss.newton(self.scores)
            old_slopes, old_values = slopes.copy(), values.copy()
            _sweep(self._curves, slopes, curves, self._grid.sparsity)
            change = (old_slopes - slopes) / curves
            step = self._loss.damping(change, curves)
            self.scores += step * change
            values[:] = old_values + step * (values - old_values)


def _places(grid: Grid) -> Floats:
    """The normal score of the middle of each bin."""
    shares = []
    for codes, size in zip(grid.codes, grid.sizes.tolist(), strict=True):
        rows = np.bincount(codes, minlength=size + 1)
        shares.append((rows.cumsum() - rows / 2) / max(len(codes) - rows[size], 1))
    return np.asarray(np.interp(np.concatenate([*shares, []]), _NORMAL_SHARES, _NORMAL_SCORES))


@kernel
def _sweep(model: _Curves, slopes: Floats, curves: Floats, sparsity: float) -> None:
    """One Newton step on each column in turn. The rows' `slopes` follow, to first order."""
    sums, work = np.empty((2, 256)), np.empty((5, 256))
    for column in range(len(model.codes)):
        start, end = model.starts[column], model.starts[column + 1]
        codes, values, size = model.codes[column], model.values[start:end], end - start - 1
        totals, masses = sums[0, : size + 1], sums[1, : size + 1]
        totals[:], masses[:] = 0.0, 0.0
        for row in range(len(codes)):
            totals[codes[row]] += slopes[row]
            masses[codes[row]] += curves[row]
        level = (_sum(totals) + _sum(masses * values)) / _sum(masses)
        for index in range(size + 1):
            totals[index] += masses[index] * (values[index] - level)

        fitted = work[0, : size + 1]
        fitted[size] = totals[size] / (masses[size] + 1 / _MISSING_VARIANCE)
        if size < 2 or _sum(masses[:size]) == 0:
            fitted[:size] = 0.0
        elif model.is_ordered[column]:
            _smooth(totals, masses, model.places[start:end], size, work, sparsity)
        else:
            _shrink(totals, masses, size, work, sparsity)
        # The mean goes to the constant, which only the rows' scores hold.
        mean = _sum(masses * fitted) / _sum(masses)
        change = work[1]
        for index in range(size + 1):
            change[index] = fitted[index] - mean + level - values[index]
            values[index] = fitted[index] - mean
        for row in range(len(codes)):
            slopes[row] -= curves[row] * change[codes[row]]


@helper
def _sum(values: Floats) -> float:
    """To load a cached kernel that uses numba's own `sum`, numba would import scipy's algebra."""
    total = 0.0
    for value in values:
        total += value
    return total


@helper
def _shrink(totals: Floats, masses: Floats, size: int, work: Floats, sparsity: float) -> None:
    """Write the values of unordered bins to `work[0]`."""
    evidence, own = -np.inf, work[1]
    for choice in range(len(_CATEGORIES)):
        variance, likelihood = _prior(_CATEGORIES, choice, sparsity)
        for index in range(size):
            own[index] = totals[index] / (masses[index] + 1 / variance)
            likelihood += (totals[index] * own[index] - np.log1p(masses[index] * variance)) / 2
        evidence = _blend(work[0], own, size, evidence, likelihood)


@helper
def _smooth(
    totals: Floats, masses: Floats, places: Floats, size: int, work: Floats, sparsity: float
) -> None:
    """Write the values of ordered bins to `work[0]`. The walk's precision is tridiagonal."""
    evidence = -np.inf
    own, walk, line, ratios = work[1], work[2], work[3], work[4]
    for choice in range(len(_WALKS)):
        variance, likelihood = _prior(_WALKS, choice, sparsity)
        # Eliminate downwards, for the residuals (`walk`) and for the line itself (`line`).
        mass = total = along = 0.0
        for index in range(size):
            mass += masses[index]
            total += totals[index]
            along += masses[index] * places[index]
            gap = variance * (places[index + 1] - places[index]) if index < size - 1 else 0.0
            ratios[index] = ratio = 1 / (1 + mass * gap)
            walk[index], line[index] = total * gap * ratio, along * gap * ratio
            likelihood += (total * walk[index] + np.log(ratio)) / 2
            mass, total, along = mass * ratio, total * ratio, along * ratio
        walk[size - 1], line[size - 1] = total / mass, along / mass
        likelihood += (total**2 / mass - np.log(mass)) / 2
        pull = precision = 0.0
        for index in range(size - 1, -1, -1):
            if index < size - 1:
                walk[index] += ratios[index] * walk[index + 1]
                line[index] += ratios[index] * line[index + 1]
            pull += totals[index] * (places[index] - line[index])
            precision += masses[index] * places[index] * (places[index] - line[index])
        for line_choice in range(len(_LINES)):
            line_variance, prior = _prior(_LINES, line_choice, sparsity)
            slope = pull / (precision + 1 / line_variance)
            for index in range(size):
                own[index] = walk[index] + slope * (places[index] - line[index])
            gain = (pull * slope - np.log1p(precision * line_variance)) / 2
            evidence = _blend(work[0], own, size, evidence, likelihood + gain + prior)


@helper
def _prior(variances: tuple[float, ...], choice: int, sparsity: float) -> tuple[float, float]:
    """A variance, and the log of its weight. In a wide table, the least is smaller and likelier."""
    if choice == 0:
        return variances[0] / sparsity, 0.0
    return variances[choice], -2 * np.log(sparsity)


@helper
def _blend(mean: Floats, own: Floats, size: int, evidence: float, likelihood: float) -> float:
    """Take one more fit into a mean weighted by likelihoods, and return the log of their sum."""
    total = np.logaddexp(evidence, likelihood)
    share = np.exp(likelihood - total)
    for index in range(size):
        mean[index] = own[index] if share == 1 else mean[index] + share * (own[index] - mean[index])
    return float(total)
