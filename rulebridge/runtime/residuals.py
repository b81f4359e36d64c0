"""How far the numbers that rules give are from the true ones, in a form that pools with `+`."""

from dataclasses import dataclass
from math import sqrt
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rulebridge.runtime.ranking import ratio, row_weights


@dataclass(frozen=True)
class Residuals:
    """Sums over the rows that have both an answer and a true value. Rows may have weights."""

    rows: float = 0
    #: The mean of the true values, and the sum of their squared distances from it.
    mean: float = 0
    spread: float = 0
    #: The sums of the errors (answer less truth), of their sizes and of their squares.
    total: float = 0
    absolute: float = 0
    squared: float = 0

    @classmethod
    def of(cls, answers: ArrayLike, truth: ArrayLike, weights: ArrayLike | None = None) -> Self:
        given, true = np.asarray(answers, float), np.asarray(truth, float)
        rows = row_weights(weights, len(true))
        kept = np.isfinite(given) & np.isfinite(true) & (rows > 0)
        if not kept.any():
            return cls()
        given, true, rows = given[kept], true[kept], rows[kept]
        with np.errstate(over="ignore", invalid="ignore"):
            # Measured from one of them, equal values have no spread at all.
            mean = true[0] + np.average(true - true[0], weights=rows)
            errors = given - true
            terms = ((true - mean) ** 2, errors, np.abs(errors), errors**2)
            sums = [float((rows * term).sum()) for term in terms]
        return cls(float(rows.sum()), float(mean), *sums)

    def __add__(self, other: "Residuals") -> "Residuals":
        """The spread is pooled as by Chan, Golub and LeVeque, which suits a large mean too."""
        if not (self.rows and other.rows):
            return self if self.rows else other
        rows, gap = self.rows + other.rows, other.mean - self.mean
        return Residuals(
            rows,
            self.mean + gap * other.rows / rows,
            self.spread + other.spread + gap * gap * self.rows * other.rows / rows,
            self.total + other.total,
            self.absolute + other.absolute,
            self.squared + other.squared,
        )

    @property
    def r2(self) -> float:
        """The share of the true values' variance that is explained. NaN if they do not vary."""
        return 1 - ratio(self.squared, self.spread)

    @property
    def rmse(self) -> float:
        return sqrt(ratio(self.squared, self.rows))

    @property
    def mae(self) -> float:
        return ratio(self.absolute, self.rows)

    @property
    def bias(self) -> float:
        """By how much the answers are too high on average."""
        return ratio(self.total, self.rows)

    @property
    def baseline_rmse(self) -> float:
        """The RMSE of always answering the mean."""
        return sqrt(ratio(self.spread, self.rows))
