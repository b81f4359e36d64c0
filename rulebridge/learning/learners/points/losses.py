"""What a score is fitted to: the log odds of a class, or an amount."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from rulebridge.tables.columns import Floats

#: The variance of a row's class, and that of the errors of an amount, count as at least this.
_LEAST_CLASS_VARIANCE, _LEAST_ERROR_VARIANCE = 1e-3, 1e-4
#: A Newton step is cut short if it would move the rows that it concerns by more log odds.
_REACH = 4
_RIDGE_ROWS = 30


@dataclass(frozen=True)
class Loss(ABC):
    """The negative log likelihood of some rows, in nats."""

    outcomes: Floats
    #: How much evidence each row is.
    weights: Floats
    #: What each row's score has before any rule that is learned here.
    offsets: Floats

    #: The rounds of the search, the most conditions and terms, and whether those may be linear.
    rounds: ClassVar[int]
    size: ClassVar[int]
    has_lines: ClassVar[bool]
    #: The nats that the labels must give for each further column in a term.
    joining: ClassVar[float]

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.outcomes[rows], self.weights[rows], self.offsets[rows])

    @abstractmethod
    def expected(self, scores: Floats) -> Floats:
        """The mean outcome at each score."""

    @abstractmethod
    def nats(self, scores: Floats) -> Floats:
        """Each row's loss, to be divided by the `dispersion`."""

    @abstractmethod
    def dispersion(self, scores: Floats) -> float: ...

    @abstractmethod
    def newton(self, scores: Floats) -> tuple[Floats, Floats]:
        """How fast each row's loss falls as its score rises, and the curvature of that."""

    @abstractmethod
    def ridge(self, scores: Floats) -> float:
        """The curvature with which each coefficient is drawn to 0."""

    @abstractmethod
    def damping(self, change: Floats, curves: Floats) -> float:
        """The share of a Newton step that is safe. `change` is the step in each row's score."""

    def best_constant(self, scores: Floats) -> float:
        """The constant that is best added to these scores."""
        constant = 0.0
        for _ in range(30):
            slopes, curves = self.newton(scores + constant)
            step = float(np.clip(slopes.sum() / curves.sum(), -1, 1))
            constant += step
            if abs(step) < 1e-3:
                break
        return constant

    def explained(self, scores: Floats) -> float:
        """The share of the outcomes' variance that the scores explain."""
        spread = self.outcomes - self.outcomes @ self.weights / self.weights.sum()
        errors = self.outcomes - self.expected(scores)
        return max(0.0, 1 - float(errors**2 @ self.weights / (spread**2 @ self.weights + 1e-12)))

    def softened(self, scores: Floats, trust: float) -> Self:
        """With outcomes that lie only the share `trust` of the way from those expected."""
        expected = self.expected(scores)
        return replace(self, outcomes=expected + trust * (self.outcomes - expected))


class LogLoss(Loss):
    """Scores are log odds, and outcomes are from 0 to 1."""

    rounds, size, has_lines, joining = 4, 32, False, 5.0

    def expected(self, scores: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-np.clip(scores, -30, 30))))

    def nats(self, scores: Floats) -> Floats:
        return np.asarray(self.weights * (np.logaddexp(0, scores) - self.outcomes * scores))

    def dispersion(self, scores: Floats) -> float:
        return 1.0

    def newton(self, scores: Floats) -> tuple[Floats, Floats]:
        chances = self.expected(scores)
        variances = np.maximum(chances * (1 - chances), _LEAST_CLASS_VARIANCE)
        return self.weights * (self.outcomes - chances), self.weights * variances

    def ridge(self, scores: Floats) -> float:
        return 0.3

    def damping(self, change: Floats, curves: Floats) -> float:
        """Whole steps diverge on a rare class."""
        squares = curves * change**2
        return min(1.0, _REACH * float(squares.sum() / (squares @ np.abs(change) + 1e-30)))


class SquaredError(Loss):
    """Outcomes have a variance of 1. Errors are taken as normal, with the variance that is left."""

    rounds, size, has_lines, joining = 6, 60, True, 3.0

    def expected(self, scores: Floats) -> Floats:
        return scores

    def nats(self, scores: Floats) -> Floats:
        return self.weights * (self.outcomes - scores) ** 2 / 2

    def dispersion(self, scores: Floats) -> float:
        return max(float(2 * self.nats(scores).sum() / self.weights.sum()), _LEAST_ERROR_VARIANCE)

    def newton(self, scores: Floats) -> tuple[Floats, Floats]:
        curves = self.weights / self.dispersion(scores)
        return curves * (self.outcomes - scores), curves

    def ridge(self, scores: Floats) -> float:
        """It weighs as much as some rows, and fewer where the errors are small."""
        rows = min(_RIDGE_ROWS, float(self.weights.sum()) / 10)
        return rows / math.sqrt(self.dispersion(scores))

    def damping(self, change: Floats, curves: Floats) -> float:
        return 1.0
