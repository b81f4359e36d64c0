"""How well probabilities rank the rows of a positive class, in a form that pools with `+`.

Rows may have weights. A figure that the rows do not define, such as the AUC of one class, is NaN.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rulebridge.tables.columns import Floats

#: The share of the rows whose lift is commonly quoted.
TOP_DECILE = 0.1

#: A pool with more different probabilities than this merges neighbours, so as to stay small.
_MOST_LEVELS = 2**18
_EPSILON = float(np.finfo(float).eps)


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def row_weights(weights: ArrayLike | None, size: int) -> Floats:
    return np.ones(size) if weights is None else np.asarray(weights, float)


@dataclass(frozen=True)
class OperatingPoint:
    """All rows, the positive ones, the flagged ones, and those that are both."""

    rows: float = 0
    positives: float = 0
    flagged: float = 0
    caught: float = 0

    @classmethod
    def of(
        cls, is_flagged: ArrayLike, is_positive: ArrayLike, weights: ArrayLike | None = None
    ) -> Self:
        flagged, positive = np.asarray(is_flagged, bool), np.asarray(is_positive, bool)
        rows = row_weights(weights, len(flagged))
        parts = (rows, rows[positive], rows[flagged], rows[flagged & positive])
        return cls(*(float(part.sum()) for part in parts))

    @classmethod
    def of_levels(cls, is_flagged: ArrayLike, rows: ArrayLike, positives: ArrayLike) -> Self:
        """From the rows and the positive ones of each level, such as a rule."""
        return cls.of(*_as_weighted_rows(is_flagged, rows, positives))

    def __add__(self, other: "OperatingPoint") -> "OperatingPoint":
        return OperatingPoint(
            self.rows + other.rows,
            self.positives + other.positives,
            self.flagged + other.flagged,
            self.caught + other.caught,
        )

    @property
    def share(self) -> float:
        """The share of all rows that is flagged."""
        return ratio(self.flagged, self.rows)

    @property
    def base_rate(self) -> float:
        return ratio(self.positives, self.rows)

    @property
    def precision(self) -> float:
        return ratio(self.caught, self.flagged)

    @property
    def recall(self) -> float:
        return ratio(self.caught, self.positives)

    @property
    def lift(self) -> float:
        """How many times as common the positive class is among flagged rows as among all."""
        return ratio(self.precision, self.base_rate)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The positive and the negative rows at each probability, from the highest down.

    Rows that have no probability stand last, at minus infinity.
    """

    probabilities: Floats
    positives: Floats
    negatives: Floats
    #: The sum of the log losses of the rows that have a probability.
    loss: float

    @classmethod
    def of(
        cls, probabilities: ArrayLike, is_positive: ArrayLike, weights: ArrayLike | None = None
    ) -> Self:
        """Any other scores can stand for `probabilities`, except in log loss and calibration."""
        scores, positive = np.asarray(probabilities, float), np.asarray(is_positive, bool)
        rows = row_weights(weights, len(scores))
        scores = np.where(np.isnan(scores), -np.inf, scores)
        scores, positives, negatives = _by_level(scores, rows * positive, rows * ~positive)
        known = scores > -np.inf
        shares = np.clip(scores[known], _EPSILON, 1 - _EPSILON)
        losses = -positives[known] * np.log(shares) - negatives[known] * np.log1p(-shares)
        return cls(scores, positives, negatives, float(losses.sum()))

    @classmethod
    def of_levels(cls, probabilities: ArrayLike, rows: ArrayLike, positives: ArrayLike) -> Self:
        """From the rows and the positive ones of each level, such as a rule."""
        return cls.of(*_as_weighted_rows(probabilities, rows, positives))

    def __add__(self, other: "Ranking") -> "Ranking":
        scores, positives, negatives = _by_level(
            np.append(self.probabilities, other.probabilities),
            np.append(self.positives, other.positives),
            np.append(self.negatives, other.negatives),
        )
        if len(scores) > _MOST_LEVELS:
            starts = _band_starts(positives + negatives, _MOST_LEVELS // 2)
            # The last level may be that of the rows with no probability, so it stays apart.
            starts = np.union1d(starts, [len(scores) - 1])
            # A level with many rows ends its band, and keeps its value for the ties to come.
            scores = np.minimum.reduceat(scores, starts)
            positives = np.add.reduceat(positives, starts)
            negatives = np.add.reduceat(negatives, starts)
        return Ranking(scores, positives, negatives, self.loss + other.loss)

    @property
    def auc(self) -> float:
        """The chance that a positive row ranks above a negative one. A tie counts half."""
        above = np.cumsum(self.positives) - self.positives / 2
        pairs = self.positives.sum() * self.negatives.sum()
        return ratio((above * self.negatives).sum(), pairs)

    @property
    def log_loss(self) -> float:
        """In nats for each row that has a probability."""
        known = self.probabilities > -np.inf
        return ratio(self.loss, self.positives[known].sum() + self.negatives[known].sum())

    def top(self, share: float = TOP_DECILE) -> OperatingPoint:
        """What flagging that share of the rows would give. Tied rows are taken in proportion."""
        rows, caught = _running(self.positives + self.negatives), _running(self.positives)
        flagged = share * rows[-1]
        figures = (rows[-1], caught[-1], flagged, np.interp(flagged, rows, caught))
        return OperatingPoint(*map(float, figures))

    def roc(self) -> tuple[Floats, Floats]:
        """The false and the true positive rate at each cut-off, from (0, 0) to (1, 1)."""
        return _running_share(self.negatives), _running_share(self.positives)

    def gains(self) -> tuple[Floats, Floats]:
        """The share of the rows that each cut-off flags, and its recall."""
        return _running_share(self.positives + self.negatives), _running_share(self.positives)

    def calibration(self, bands: int = 10) -> tuple[Floats, Floats, Floats]:
        """The mean probability, the positive rate and the rows of bands of about equal size.

        They come from the lowest up. Ties are never split, so there may be fewer bands.
        """
        known = self.probabilities > -np.inf
        scores, positives = self.probabilities[known], self.positives[known]
        rows = positives + self.negatives[known]
        starts = np.arange(len(rows)) if len(rows) <= bands else _band_starts(rows, bands)
        expected, found, sizes = (
            np.add.reduceat(each, starts)[::-1] for each in (scores * rows, positives, rows)
        )
        return expected / sizes, found / sizes, sizes


def _as_weighted_rows(
    values: ArrayLike, rows: ArrayLike, positives: ArrayLike
) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
    """A positive and a negative row for each level: their values, their classes, their weights."""
    is_positive = np.repeat([True, False], np.size(rows))
    return np.tile(values, 2), is_positive, np.append(positives, np.subtract(rows, positives))


def _by_level(
    scores: Floats, positives: Floats, negatives: Floats
) -> tuple[Floats, Floats, Floats]:
    """Add up the rows of equal scores, and leave out the levels that weigh nothing."""
    levels, places = np.unique(-scores, return_inverse=True)
    positives = np.bincount(places, positives, len(levels)).astype(float)
    negatives = np.bincount(places, negatives, len(levels)).astype(float)
    kept = positives + negatives > 0
    return -levels[kept], positives[kept], negatives[kept]


def _band_starts(rows: Floats, bands: int) -> np.ndarray:
    """The first level of each band, when the rows are cut into that many of about equal size."""
    before = _running(rows)
    band = np.floor(before[:-1] * bands / before[-1])
    return np.flatnonzero(np.diff(band, prepend=-1))


def _running(rows: Floats) -> Floats:
    return np.append(0.0, np.cumsum(rows))


def _running_share(rows: Floats) -> Floats:
    running = _running(rows)
    return running / (running[-1] or np.nan)
